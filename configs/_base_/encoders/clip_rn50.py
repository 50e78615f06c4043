model = dict(
    backbone=dict(type="CLIPImageEncoder", arch="RN50-quickgelu", pretrained="openai"),
    data_preprocessor=dict(
        type="FramePreprocessor",
        mean=[122.7709, 116.7460, 104.0937],
        std=[68.5005, 66.6322, 70.3232],
        size=224,
    ),
)
