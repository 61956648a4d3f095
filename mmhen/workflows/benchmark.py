"""`mmhen benchmark`."""

from mmhen.inference.model import Predictor
from mmhen.inference.options import MODEL_DOC, ModelOptions
from mmhen.inference.scaling.scaled import ScaledModel
from mmhen.inference.scaling.search import find_scale
from mmhen.inference.spec import with_tiling
from mmhen.inference.timing import Benchmark, first_frames, time_model
from mmhen.inference.views import ViewModel, for_video
from mmhen.io.video.rate import RateOptions, with_given_rate
from mmhen.io.video.reader import is_video
from mmhen.options import Count, PathLike, Paths, as_paths, option, workflow
from mmhen.recordings.media import find_media
from mmhen.workflows.models import load_model


class BenchmarkOptions(RateOptions, ModelOptions):
    model: PathLike = option(MODEL_DOC, kw_only=False)
    inputs: Paths = option("Images, folders and videos.", kw_only=False)
    frames: Count = option(
        "How many frames to time. If the inputs have fewer frames, they are repeated.", default=100
    )


@workflow(BenchmarkOptions)
@with_given_rate
def benchmark(options: BenchmarkOptions) -> Benchmark:
    """Time a model on this machine.

    Returns:
        The frames per second, the time of each stage and the peak memory.

    Example:
        >>> benchmark("hens.onnx", "pen1.mp4", frames=4).frames_per_s > 0
        True
    """
    files = find_media(as_paths(options.inputs))
    model = load_model(options.model, device=options.device, runtime=options.runtime, parallel=True)
    detector: Predictor = with_tiling(model, options.tile, options.scale)
    if options.finds_scale:
        choice = find_scale(model, first_frames(files, model))
        detector = ScaledModel(model, choice) if choice.bands else model
    if all(map(is_video, files.values())) and isinstance(untiled := for_video(detector), ViewModel):
        detector = untiled if untiled.choice.bands else detector
    return time_model(detector, files, options.frames)
