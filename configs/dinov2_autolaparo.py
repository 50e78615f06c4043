_base_ = ["recipes/dinov2.py", "_base_/datasets/autolaparo.py"]

model = dict(cls_head=dict(num_classes=7))
