"""`mmhen teach birds`."""

from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.io.video.rate import with_given_rate
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import as_paths, workflow
from mmhen.recordings.media import find_media
from mmhen.teach.birds.examples import read_examples
from mmhen.teach.birds.folder import TEACHING, VERDICT_FILE, TeachingFolder, is_teaching
from mmhen.teach.birds.lesson import FEWEST_EXAMPLES, check_enough_examples, count_birds
from mmhen.teach.birds.options import TeachBirdsOptions
from mmhen.teach.birds.preparing import set_up
from mmhen.teach.birds.teaching import start_afresh, teach
from mmhen.workflows.review import review


@workflow(TeachBirdsOptions)
@with_given_rate
def teach_birds(options: TeachBirdsOptions) -> TeachingFolder:
    """Make a model that finds every bird in the footage, from about ten birds that you mark.

    SAM and DINOv2 label a varied set of frames, and the default model is trained on those labels. Without
    `examples`, a page opens in which you mark the birds and start the teaching.

    Returns:
        The run folder. Its `verdict()` says whether the model is ready, and which frames to correct.

    Example:
        >>> from mmhen.workflows.teach_birds import teach_birds
        >>> run = teach_birds("pen1.mp4", examples="clicks", out="work_dirs/mine")  # doctest: +SKIP
        >>> run.verdict().ready  # doctest: +SKIP
        True
    """
    out = Path(options.out)
    footage = as_paths(options.footage)
    given = as_paths(options.examples)
    if not footage and not is_teaching(out):
        raise InputError(
            "no footage was given. Name videos or images.", code="missing_option", option="footage"
        )
    if (out / VERDICT_FILE).is_file() and not (options.resume or options.overwrite):
        cause = (
            "already contains a model. To correct it, run mmhen review on it. Pass "
            f"{option_name('resume', True)} to teach it again from your corrections, or "
            f"{option_name('overwrite', True)} to start from the beginning."
        )
        raise InputError(cause, code="exists", path=out, option="overwrite")
    files = find_media(footage, thermal=True) if footage else {}
    examples = read_examples(given, options.labels) if given else None
    if examples and not is_teaching(out):
        check_enough_examples(examples.birds)
    with OutputFolder(out, TEACHING, resume=True, inputs=[*footage, *files.values(), *given]) as output:
        folder = set_up(output, files, examples, options)
        if options.overwrite:
            start_afresh(output)
        marked = sum(count_birds(folder.read_marks(name)) for name in folder.frames)
        if examples or (marked >= FEWEST_EXAMPLES and (options.resume or not footage)):
            teach(output)
            return folder
    # The page starts its teachings in another process, which needs the folder's lock.
    review(out, port=options.port, browser=options.browser)
    return folder
