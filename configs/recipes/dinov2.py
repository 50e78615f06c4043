# DINOv2-S with its last blocks tuned, then the stage 2 of reswvl_plus. For few cases and any CPU.
_base_ = ["../_base_/video_stage.py", "../_base_/encoders/dinov2_small.py"]
recipe_name = "dinov2"

stage1 = dict(config="dinov2_stage1")
field_of_view = dict(crop=True, blank=[])
reversed_head = True  # A second head, which reads the recording backwards for offline results.
model = dict(
    type="TemporalPhaseRecognizer",
    cls_head=dict(
        type="CausalTCNHead",
        elapsed_time=True,
        smoothing=0.15,
        loss_cls=dict(type="MedianFrequencyLoss"),
    ),
)
train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="LoadFeatures"),
            dict(type="RandomStart", chance=0.25),
            dict(type="RandomTimeStretch", max_factor=2),
            dict(type="PackVideo"),
        ]
    )
)
