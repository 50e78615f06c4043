_base_ = ["../recipes/reswvl_o_stage1.py", "../_base_/datasets/autolaparo.py"]

model = dict(cls_head=dict(num_classes=7))
