"""`mmhen reproduce`. It is a package, since it runs other commands."""

from mmhen.options import workflow
from mmhen.workflows.reproduce.options import ReproduceOptions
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
    # Imported here, since it needs torch and the command's help does not.
    from mmhen.workflows.reproduce.steps import run_reproduction

    return run_reproduction(options)
