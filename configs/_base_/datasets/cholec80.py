dataset = dict(type="Cholec80Dataset")
data_root = "data/cholec80"
splits = dict(train=list(range(1, 33)), val=list(range(33, 41)), test=list(range(41, 81)))
flip_is_harmless = True  # No phase is told by left from right.
