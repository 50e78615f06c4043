"""The local app in which a person labels, corrects and approves the cases of a study."""
