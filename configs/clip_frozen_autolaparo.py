_base_ = ["recipes/clip_frozen.py", "_base_/datasets/autolaparo.py"]

model = dict(cls_head=dict(num_classes=7))
