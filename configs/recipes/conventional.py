# The paper's baseline: an ImageNet ResNet-50 with a linear classifier, then a causal TCN.
_base_ = ["../_base_/video_stage.py", "../_base_/encoders/imagenet_resnet50.py"]
recipe_name = "conventional"

stage1 = dict(config="conventional_stage1")
model = dict(
    type="TemporalPhaseRecognizer",
    cls_head=dict(type="CausalTCNHead", loss_cls=dict(type="MedianFrequencyLoss")),
)
