_base_ = "reswvl_o_stage1.py"

model = dict(cls_head=dict(prompt="independent"))
