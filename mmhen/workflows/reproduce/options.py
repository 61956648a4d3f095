"""The options of `reproduce`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta

from mmhen.evaluation.options import ClassNamesOptions, FlockOptions
from mmhen.inference.options import DeviceOptions
from mmhen.jobs.options import ClusterOptions
from mmhen.options import PathLike, Positive, option


class ReproduceOptions(ClassNamesOptions, FlockOptions, DeviceOptions, ClusterOptions):
    paper: PathLike = option(
        "The paper to reproduce: caged_ir, preening, or a paper.yml of your own.", kw_only=False
    )
    data: PathLike | None = option(
        "A prepared data set. The default is data/PAPER.", default=None, kw_only=False
    )
    out: PathLike | None = option(
        "The folder to write. The default is work_dirs/PAPER.", default=None, kw_only=False
    )
    tables: Sequence[str | int] = option("Make only these tables, such as 4.", default=())
    seeds: Annotated[int, Meta(ge=1, le=100)] = option("Train each row with this many seeds.", default=1)
    epochs: Positive | None = option(
        "The length of each training, in epochs. The default is the one in the paper.", default=None
    )
    dry_run: bool = option(
        "Only list the rows, with the time and memory that they need. Nothing is trained.", default=False
    )
    substitute_weights: bool = option(
        "If a row's weights cannot be downloaded, use the most similar weights that are available.",
        default=False,
    )
    weights: Mapping[str, PathLike] | None = option(
        "Other starting weights for a config, given by the config's name.", default=None
    )
    results: Mapping[str, PathLike] | None = option(
        "Exported results for a row that belongs to another tool, such as YOLO, given by the row's label.",
        default=None,
    )
    cfg_options: Mapping[str, Any] | None = option(
        "Change the config of every row, as in MMDetection: train_dataloader.batch_size=2.", default=None
    )
    amp: bool = option("Train in mixed precision, on a GPU.", default=False)
    max_memory_gb: Positive | None = option(
        "Refuse rows that need more memory than this, in GB. The default is the free memory.", default=None
    )
    overwrite: bool = option(
        "Train a row again if it was trained with other settings or data.", default=False
    )
