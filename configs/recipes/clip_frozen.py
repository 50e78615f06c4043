# No stage 1: CLIP as it is, and a causal TCN. For a handful of videos and no GPU.
_base_ = "reswvl_plus.py"
recipe_name = "clip_frozen"

stage1 = None
