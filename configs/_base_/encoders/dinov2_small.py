model = dict(
    # The feature is the class token beside the mean of the patch tokens.
    backbone=dict(type="timm.vit_small_patch14_dinov2.lvd142m", pool="token+mean"),
    data_preprocessor=dict(type="FramePreprocessor", size=224),
    tuned_blocks=3,
)
