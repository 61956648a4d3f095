"""What every config shares: mmhen's parts, the run folder and the scorer."""

custom_imports = dict(imports=["mmhen.engine"], allow_failed_imports=False)
default_scope = "mmdet"

# best.pth is the checkpoint with the highest validation mask AP.
default_hooks = dict(checkpoint=dict(type="RunFolderHook", best="segm_AP"), logger=None)

val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
val_evaluator = dict(type="BirdMetric")
test_evaluator = dict(type="BirdMetric")

# None: the score from which a detection counts as a bird is chosen on validation data.
score_threshold = None
