# ReSW-VLo's stage 1, then a TCN that knows the time, is kept steady, and trains at varied speeds.
_base_ = "reswvl_o.py"
recipe_name = "reswvl_plus"

model = dict(cls_head=dict(elapsed_time=True, smoothing=0.15))
train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="LoadFeatures"),
            dict(type="RandomTimeStretch", max_factor=2),
            dict(type="PackVideo"),
        ]
    )
)
