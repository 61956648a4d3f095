from mmhen.cli.builder import command_for
from mmhen.cli.console import say
from mmhen.cli.thermal_flags import thermal_flags
from mmhen.errors import InputError
from mmhen.inference.prediction.folder import OVERLAYS, RESULTS
from mmhen.inference.prediction.options import PredictOptions


@command_for(
    PredictOptions, {"model": "MODEL", "inputs": "INPUT..."}, thermal_flags("exclude", "counts", "unit")
)
def command(options: PredictOptions) -> None:
    """Find and outline the birds in images, folders or video.

    \b
    Example:
      mmhen predict work_dirs/hens pen1.mp4 photos --out predictions
    """
    from mmhen.workflows.predict import predict

    done = predict.run(options)
    say(
        f"Found {done.birds / max(done.frames, 1):.1f} birds per frame ({done.birds} in {done.frames} "
        f"frames), at a score of {done.threshold:.2f} or more."
    )
    say(f"Wrote {done.folder / RESULTS}" + (f" and {done.folder / OVERLAYS}." if options.overlays else "."))
    if done.labels:
        say(f"Wrote {done.labels}. A model made these labels, so correct them in {options.to}.")
    if done.unreadable:
        raise InputError(*done.unreadable)
