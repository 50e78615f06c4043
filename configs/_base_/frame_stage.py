# Stage 1: single frames, which the cache holds at 256 x 256.
_base_ = "runtime.py"
runner_type = "FrameStageRunner"

train_pipeline = [
    dict(type="RawFrameDecode"),
    dict(type="RandomAffineCrop", size=224, shift=0.1, scale=(0.9, 1.2), degrees=15),
    dict(type="FormatShape", input_format="NCHW"),
    dict(type="PackActionInputs"),
]
# The model's data_preprocessor resizes these to 224 x 224.
test_pipeline = [
    dict(type="RawFrameDecode"),
    dict(type="FormatShape", input_format="NCHW"),
    dict(type="PackActionInputs"),
]
train_dataloader = dict(
    batch_size=16,
    num_workers=8,
    sampler=dict(type="DefaultSampler", shuffle=True),
    collate_fn=dict(type="default_collate"),
    dataset=dict(split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=16,
    num_workers=8,
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="default_collate"),
    dataset=dict(split="val", pipeline=test_pipeline, test_mode=True),
)
test_dataloader = dict(
    val_dataloader, dataset=dict(split="test", pipeline=test_pipeline, test_mode=True)
)

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=50, val_interval=1)
# The paper picks the rate from 5e-6 to 5e-4 on validation, as `mmreswvl sweep` does.
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=5e-5, weight_decay=0.01, fused=True))
auto_scale_lr = dict(enable=False, base_batch_size=16)
cuda_graphs = False  # True replays each step on a CUDA GPU from a recording; see docs/training.md.
