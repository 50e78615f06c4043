# Stage 2: whole videos, as cached features.
_base_ = "runtime.py"
runner_type = "TwoStageRunner"

feature_pipeline = [dict(type="LoadFeatures"), dict(type="PackVideo")]
train_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(split="train", unit="video", pipeline=feature_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(split="val", unit="video", pipeline=feature_pipeline, test_mode=True),
)
test_dataloader = dict(
    val_dataloader,
    dataset=dict(split="test", unit="video", pipeline=feature_pipeline, test_mode=True),
)
# What MMAction2's inference_recognizer runs on a video file.
test_pipeline = [dict(type="SampleVideo"), dict(type="PackVideo")]

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=25, val_interval=1)
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=5e-4, weight_decay=0.01, fused=True))
auto_scale_lr = dict(enable=False, base_batch_size=1)
