custom_imports = dict(imports=["mmreswvl"])
default_scope = "mmaction"

# Extracted frames and features. Runs can share it, and it can always be deleted.
cache_dir = "work_dirs/cache"

val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
val_evaluator = dict(type="VideoPhaseMetric")
test_evaluator = dict(type="VideoPhaseMetric")
param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=True, convert_to_iter_based=True)]

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=20, ignore_last=False),
    checkpoint=dict(type="StageCheckpointHook", save_best="phase/jaccard"),
    sync_buffers=dict(type="SyncBuffersHook"),
)
env_cfg = dict(
    cudnn_benchmark=False,
    mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0),
    dist_cfg=dict(backend="nccl"),
)
vis_backends = [dict(type="LocalVisBackend")]
visualizer = dict(type="ActionVisualizer", vis_backends=vis_backends)
log_processor = dict(type="LogProcessor", window_size=20, by_epoch=True)
log_level = "INFO"
load_from = None
resume = False
