model = dict(
    backbone=dict(type="timm.resnet50.tv_in1k"),
    data_preprocessor=dict(type="FramePreprocessor"),
)
