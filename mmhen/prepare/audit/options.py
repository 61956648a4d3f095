"""The options of `audit`."""

from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, option


class AuditOptions(OverwriteOptions):
    dataset: PathLike = option(
        "A COCO or YOLO data set that is already split. It may come from any tool.", kw_only=False
    )
    out: PathLike | None = option(
        "The folder in which to show the pairs of images that leak. By default it is a new folder in "
        "work_dirs/audit, which is written only if there are leaks.",
        default=None,
        kw_only=False,
    )
