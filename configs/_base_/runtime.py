"""The settings that every config shares: mmhen's parts, the run folder and the scorer."""

custom_imports = dict(imports=["mmhen.engine"], allow_failed_imports=False)
default_scope = "mmdet"

# best.pth is the checkpoint with the highest validation mask AP.
default_hooks = dict(checkpoint=dict(type="RunFolderHook", best="segm_AP"), logger=None)

val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
val_evaluator = dict(type="BirdMetric")
test_evaluator = dict(type="BirdMetric")

# The lowest score that counts as a bird. With None, it is chosen on the validation data.
score_threshold = None
