"""What `reproduce` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mmhen.errors import Problem

if TYPE_CHECKING:
    from mmhen.workflows.reproduce.plan import TrainingJob
    from mmhen.workflows.reproduce.report import TableResult


@dataclass(frozen=True)
class Reproduction:
    """After a dry run, `tables` is empty. `tables["4"].rows["With CBAM"].scores` are that row's scores."""

    out: Path
    jobs: Sequence["TrainingJob"]
    tables: Mapping[str, "TableResult"] = field(default_factory=dict)
    caveats: Sequence[str] = ()
    problems: Sequence[Problem] = ()
    """One for each thing that failed or was refused."""

    @property
    def pending(self) -> list["TrainingJob"]:
        return [job for job in self.jobs if job.state != "done" and not job.problem]

    @property
    def seconds_left(self) -> float:
        return sum(job.cost.seconds for job in self.pending if job.cost)
