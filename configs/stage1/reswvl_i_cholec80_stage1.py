_base_ = ["../recipes/reswvl_i_stage1.py", "../_base_/datasets/cholec80.py"]

model = dict(cls_head=dict(num_classes=7))
