# OpenAI's ResNet-50, unless `arch` and `pretrained` name another CLIP. Here and for any other
# backbone, the preprocessor's `mean`, `std` and `size` default to the encoder's own.
model = dict(
    backbone=dict(type="CLIPImageEncoder"),
    data_preprocessor=dict(type="FramePreprocessor"),
)
