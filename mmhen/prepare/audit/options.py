"""The options of `audit`."""

from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, option


class AuditOptions(OverwriteOptions):
    dataset: PathLike = option("A COCO or YOLO data set with its splits, from any tool.", kw_only=False)
    out: PathLike | None = option(
        "The folder in which to show the pairs. By default it is a new folder in work_dirs/audit, "
        "which is written only if there are leaks.",
        default=None,
        kw_only=False,
    )
