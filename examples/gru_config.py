custom_imports = dict(imports=["mmreswvl", "gru_head"])
runner_type = "TwoStageRunner"
recipe = "clip_frozen_cholec80"

model = dict(cls_head=dict(type="GRUHead"))
