_base_ = ["../_base_/frame_stage.py", "../_base_/encoders/imagenet_resnet50.py"]

model = dict(
    type="FramePhaseRecognizer",
    cls_head=dict(
        type="LinearPhaseHead",
        dropout_ratio=0,
        average_clips="prob",
        loss_cls=dict(type="MedianFrequencyLoss"),
    ),
)
