_base_ = ["../_base_/frame_stage.py", "../_base_/encoders/dinov2_small.py"]

model = dict(
    type="FramePhaseRecognizer",
    cls_head=dict(
        type="LinearPhaseHead",
        dropout_ratio=0,
        average_clips="prob",
        loss_cls=dict(type="MedianFrequencyLoss"),
    ),
)
# On a CPU, the untuned blocks run once, and their tokens take the place of augmented frames.
token_cache = dict(when="cpu", max_frames=30_000, patch_share=0.25, frames_per_video=400)
train_dataloader = dict(
    sampler=dict(type="CappedSampler", max_samples=8_000),
    dataset=dict(
        pipeline=[
            dict(type="RawFrameDecode"),
            # It flips only where the config says `flip_is_harmless = True`.
            dict(type="RandomAffineCrop", flip_ratio=0, scale=(0.85, 1.45), degrees=30, aspect=1.3),
            dict(type="RandomColour", strength=0.3, balance=0.1),
            dict(type="FormatShape", input_format="NCHW"),
            dict(type="PackActionInputs"),
        ]
    ),
)
train_cfg = dict(max_epochs=3)
optim_wrapper = dict(
    optimizer=dict(lr=1e-4), paramwise_cfg=dict(custom_keys=dict(cls_head=dict(lr_mult=10)))
)
param_scheduler = [dict(type="WarmupCosineLR", warmup=0.08, by_epoch=False)]
