"""What `predict`, `features` and `clips` leave in a folder, without costing anyone a file."""
