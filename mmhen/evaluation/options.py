"""The options of `test`, `score` and `compare`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, SupportsFloat

from msgspec import Meta

from mmhen.errors import Problem
from mmhen.inference.options import MODEL_DOC, DeviceOptions, TilingOptions
from mmhen.io.labels.options import LabelOptions
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import Count, Options, PathLike, Paths, option

Rows = Mapping[str, Paths] | Sequence[PathLike] | PathLike
Threshold = Annotated[float, Meta(ge=0, le=1, description="a score")]
Labelled = Literal["all", "some"]


class LabelledOptions(Options):
    labelled: Labelled | None = option(
        "Whether all the birds in an image have a label, or only some. By default mmhen judges this from "
        "the images.",
        default=None,
    )


class FlockOptions(Options):
    birds: Count | None = option(
        "The number of birds in the flock. It is needed for specificity and accuracy.", default=None
    )


class ClassNamesOptions(Options):
    names: PathLike | None = option(
        "A data.yaml that says what the class numbers in the results mean.", default=None
    )


class SplitOptions(FlockOptions, LabelledOptions, LabelOptions):
    split: Literal["train", "val", "test"] = option(
        "The split to score on. If the labels have no splits, all images are scored.", default="test"
    )


class TestOptions(SplitOptions, TilingOptions, DeviceOptions, OverwriteOptions):
    model: PathLike = option(MODEL_DOC, kw_only=False)
    data: PathLike | None = option(
        "A data set, or labels in any format. The default is the data set that the model was trained on.",
        default=None,
        kw_only=False,
    )
    config: PathLike | None = option("Build the model from this config.", default=None)
    cfg_options: Mapping[str, Any] | None = option(
        "Change keys of the model's config, as in MMDetection: model.test_cfg.rcnn.nms.iou_threshold=0.6.",
        default=None,
    )
    out: PathLike | None = option(
        "Write the predictions to this file. A .json file gets COCO results, and a .pkl file gets "
        "MMDetection's format.",
        default=None,
    )
    show_dir: PathLike | None = option(
        "Write a picture of each image to this folder, with its labels beside its detections.", default=None
    )
    work_dir: PathLike | None = option("Write the scores and the predictions to this folder.", default=None)

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.out and Path(self.out).suffix not in (".json", ".pkl", ".pickle"):
            cause = "give a file name that ends in .json or .pkl."
            yield Problem(cause, code="invalid_value", option="out", value=self.out)
        if self.show_dir and self.show_dir == self.work_dir:
            cause = "the pictures need a folder of their own. It may be inside the other output folder."
            yield Problem(cause, code="conflict", option="show_dir", value=self.show_dir)


class ScoreOptions(SplitOptions, ClassNamesOptions):
    results: PathLike = option(
        "The results to score: Ultralytics' predictions.json or folder of label files, COCO results, or "
        "labels.",
        kw_only=False,
    )
    data: PathLike = option("A data set, or labels in any format.", kw_only=False)
    threshold: Threshold | None = option(
        "The model's score threshold, for precision, recall and F1. The default is 0.25. On the validation "
        "split, the default is the threshold with the best F1.",
        default=None,
    )


class CompareOptions(SplitOptions, ClassNamesOptions, DeviceOptions, OverwriteOptions):
    rows: Rows = option(
        "The run folders, models and results to compare. Write NAME=PATH to name a row. Runs that differ "
        "only in their seed share one row, and so do paths that are given the same name.",
        kw_only=False,
    )
    out: PathLike = option("The folder for the tables and figures.", kw_only=False)
    data: PathLike | None = option(
        "A data set, or labels in any format. The default is the data set that the runs share.", default=None
    )
    baseline: str | None = option(
        "The row with which the others are compared. The default is the first row.", default=None
    )
    thresholds: Mapping[str, SupportsFloat] | None = option(
        "The score threshold for a row, given by the row's name. By default a run uses its own threshold, "
        "and results use 0.25.",
        default=None,
    )
    images: Paths = option("Test images to show side by side, by name or by path.", default=())

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        for name, threshold in (self.thresholds or {}).items():
            if not (isinstance(threshold, SupportsFloat) and 0 <= float(threshold) <= 1):
                cause = f'{threshold} for "{name}" is not a score. Give a number from 0 to 1.'
                yield Problem(cause, code="invalid_value", option="thresholds")
