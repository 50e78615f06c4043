_base_ = ["recipes/reswvl_plus.py", "_base_/datasets/m2cai16.py"]

model = dict(cls_head=dict(num_classes=8))
