_base_ = ["../_base_/frame_stage.py", "../_base_/encoders/imagenet_resnet50.py"]

model = dict(
    type="Recognizer2D",
    cls_head=dict(
        type="LinearPhaseHead",
        in_channels=2048,
        dropout_ratio=0,
        average_clips="prob",
        loss_cls=dict(type="MedianFrequencyLoss"),
    ),
)
