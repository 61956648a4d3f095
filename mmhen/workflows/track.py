"""`mmhen.track`: from video to tracked birds, in memory."""

from mmhen.behaviour.inputs import Inputs
from mmhen.behaviour.options import TrackOptions, options_from
from mmhen.behaviour.tracks import Tracks, track_recording
from mmhen.errors import InputError
from mmhen.inference.spec import close_models
from mmhen.io.video.rate import with_given_rate
from mmhen.options import as_paths, workflow
from mmhen.progress import notice
from mmhen.workflows.models import model_spec


@workflow(TrackOptions)
@with_given_rate
def track(options: TrackOptions) -> Tracks:
    """Find the birds in a video and link them into tracks, as `analyze` does. Nothing is written.

    Dark, blank and frozen footage counts as unobserved, and positions refer to the camera's first view. If a
    file is damaged, the part before the damage is used, with a warning.

    Returns:
        The tracks, with their classes and the observed time. You can pass them to `find_bouts`.

    Example:
        >>> tracks = track("hens.onnx", "pen1.mp4", sample_fps=5)
        >>> tracks.observed_s
        3.0
        >>> tracks.to_dataframe().columns.tolist()[:5]
        ['time_s', 'duration_s', 'track_id', 'class_name', 'score']
    """
    # A recording must have a flock size, but tracks do not depend on it.
    analysis = options_from(vars(options) | {"birds": 1})
    inputs = Inputs.find(as_paths(options.video), [], True, [])
    recordings = inputs.recordings(analysis, [], None)
    if len(recordings) > 1:
        names = ", ".join(recording.name for recording in recordings[:3])
        cause = f"contains {len(recordings)} recordings ({names}). Track one at a time."
        raise InputError(cause, code="ambiguous", option="video")
    try:
        tracks = track_recording(
            model_spec(options.model, options), recordings[0], analysis, inputs.unreadable
        )
    finally:
        close_models()
    for problem in tracks.unreadable:
        notice(f"Warning: {problem}")
    return tracks
