dataset = dict(type="AutoLaparoDataset")
data_root = "data/autolaparo"
splits = dict(train=list(range(1, 11)), val=list(range(11, 15)), test=list(range(15, 22)))
flip_is_harmless = True  # No phase is told by left from right.
