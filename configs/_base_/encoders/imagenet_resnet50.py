model = dict(
    backbone=dict(type="timm.resnet50.tv_in1k", pretrained=True),
    data_preprocessor=dict(
        type="FramePreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        size=224,
    ),
)
