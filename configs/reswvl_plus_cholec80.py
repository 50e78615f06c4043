_base_ = ["recipes/reswvl_plus.py", "_base_/datasets/cholec80.py"]

model = dict(cls_head=dict(num_classes=7))
