from mmhen.cli.builder import command_for
from mmhen.cli.console import print_table, say
from mmhen.cli.flags import Flag
from mmhen.ethogram.options import ClassifyOptions


@command_for(
    ClassifyOptions, {"classifier": "CLASSIFIER", "clips": "CLIP..."}, {"out": Flag(metavar="FILE.csv")}
)
def command(options: ClassifyOptions) -> None:
    """Name the behaviour in each short clip of one animal.

    For footage of a pen, use mmhen analyze with --classifier.

    \b
    Example:
      mmhen classify hens.classifier new_clips --out behaviours.csv
    """
    from mmhen.workflows.classify import SomeClipsFailedError, classify

    failure = None
    try:
        table = classify.run(options)
    except SomeClipsFailedError as error:
        if error.done.empty:
            raise
        failure = error
        table = error.done
    if options.out:
        print_table(
            ("Behaviour", "Clips"), [(name, str(n)) for name, n in table["behaviour"].value_counts().items()]
        )
        say(f"Wrote {options.out}, with a line for each clip.")
    else:
        rows = [
            (name, behaviour, f"{score:.2f}".replace("nan", ""))
            for name, behaviour, score in table.to_numpy()
        ]
        print_table(("Clip", "Behaviour", "Score"), rows)
    if failure:
        raise failure
