"""`mmhen reproduce`. It is a package, since it runs other commands."""

from pathlib import Path

from mmhen.io.labels.dataset import check_has_split
from mmhen.options import workflow
from mmhen.workflows.reproduce.options import ReproduceOptions
from mmhen.workflows.reproduce.paper import find_paper
from mmhen.workflows.reproduce.result import Reproduction

__all__ = ["Reproduction", "reproduce"]


@workflow(ReproduceOptions)
def reproduce(options: ReproduceOptions) -> Reproduction:
    """Train and test the rows of a paper's tables, and write your figures beside the published ones.

    If the call is interrupted, call it again to continue.

    Returns:
        The trainings and the tables. A row that fails does not stop the others, so check `problems`.

    Example:
        >>> plan = reproduce("paper.yml", "data/hens", "tables", dry_run=True)
        >>> [(job.config.name, job.seed, job.state) for job in plan.jobs]
        [('tiny.py', 0, 'to do')]
    """
    paper = find_paper(Path(options.paper))
    tables = paper.select_tables(list(map(str, options.tables)))
    if options.data:
        check_has_split(Path(options.data), "test")
    # Imported here, since it needs torch, and neither the command's help nor those checks do.
    from mmhen.workflows.reproduce.steps import run_reproduction

    return run_reproduction(paper, tables, options)
