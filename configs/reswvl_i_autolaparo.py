_base_ = ["recipes/reswvl_i.py", "_base_/datasets/autolaparo.py"]

model = dict(cls_head=dict(num_classes=7))
