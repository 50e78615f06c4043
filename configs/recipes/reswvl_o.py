# ReSW-VLo: CLIP fine-tuned with ordinal prompts, then a causal TCN.
_base_ = ["../_base_/video_stage.py", "../_base_/encoders/clip_rn50.py"]
recipe_name = "reswvl_o"

stage1 = dict(config="reswvl_o_stage1")
model = dict(
    type="TemporalPhaseRecognizer",
    # The head's defaults are the paper's: num_stages=1, num_layers=8, channels=256.
    cls_head=dict(type="CausalTCNHead", loss_cls=dict(type="MedianFrequencyLoss")),
)
