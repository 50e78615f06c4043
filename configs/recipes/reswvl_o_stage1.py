_base_ = ["../_base_/frame_stage.py", "../_base_/encoders/clip_rn50.py"]

model = dict(
    type="CLIPPromptRecognizer",
    cls_head=dict(
        type="CLIPPromptHead",
        prompt="ordinal",  # From three reference tokens: the first, middle and last phase.
        num_context=10,
        loss_cls=dict(type="MedianFrequencyLoss"),
    ),
)
