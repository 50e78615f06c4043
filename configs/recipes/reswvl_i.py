# ReSW-VLi: CLIP fine-tuned with independent prompts, then a causal TCN.
_base_ = "reswvl_o.py"
recipe_name = "reswvl_i"

stage1 = dict(config="reswvl_i_stage1")
