_base_ = ["recipes/reswvl_plus.py", "_base_/datasets/autolaparo.py"]

model = dict(cls_head=dict(num_classes=7))
stage1 = dict(config="reswvl_i_stage1")  # Its phases recur.
