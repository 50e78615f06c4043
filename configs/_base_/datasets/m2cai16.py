dataset = dict(type="M2CAI16Dataset")
data_root = "data/m2cai16"
# A bare number means a video of train_dataset/.
splits = dict(
    train=list(range(1, 21)),
    val=list(range(21, 28)),
    test=[f"test_workflow_video_{number:02d}" for number in range(1, 15)],
)
flip_is_harmless = True  # No phase is told by left from right.
