_base_ = ["recipes/dinov2.py", "_base_/datasets/m2cai16.py"]

model = dict(cls_head=dict(num_classes=8))
