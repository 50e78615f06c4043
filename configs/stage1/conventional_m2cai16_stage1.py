_base_ = ["../recipes/conventional_stage1.py", "../_base_/datasets/m2cai16.py"]

model = dict(cls_head=dict(num_classes=8))
