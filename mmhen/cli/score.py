from mmhen.cli.builder import command_for
from mmhen.cli.label_flags import LABEL_FLAGS
from mmhen.cli.scores import JSON_FLAGS, run_and_print
from mmhen.evaluation.options import ScoreOptions


@command_for(ScoreOptions, {"results": "RESULTS"}, LABEL_FLAGS, extra=JSON_FLAGS)
def command(options: ScoreOptions, json: str | None, overwrite: bool) -> None:
    """Score another model's results, or a second person's labels, on a data set or a folder of labels.

    The metrics are the same as in mmhen test.

    \b
    Example:
      mmhen score yolo/test/predictions.json --data data/hens --json yolo.json
    """
    from mmhen.workflows.score import score

    run_and_print(lambda: score.run(options), json, overwrite)
