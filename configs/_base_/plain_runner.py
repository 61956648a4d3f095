"""Settings that MMDetection's own tools need in addition to runtime.py. mmhen does this work itself."""

_base_ = "runtime.py"

default_hooks = dict(
    logger=dict(_delete_=True, type="LoggerHook", interval=50, log_metric_by_epoch=False),
    visualization=dict(type="DetVisualizationHook"),
    fit=dict(type="FitToDataHook"),
)
log_processor = dict(by_epoch=False)
visualizer = dict(type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
