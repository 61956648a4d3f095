"""The options that decide a split."""

from collections.abc import Iterator, Mapping
from typing import Annotated

from msgspec import Meta

from mmhen.errors import Problem
from mmhen.options import Options, PathLike, Positive, option
from mmhen.structures import SPLITS


class SplitOptions(Options):
    """Any of these but the seed sets aside a split that came with the labels."""

    group_by: str = option(
        "The kind of group that must stay together in one split. With auto, each cage stays together. If "
        "there are fewer than three cages, auto uses folders, videos or days, or else blocks of time.",
        default="auto",
    )
    group_pattern: str | None = option(
        "Group by the part of the path that this regular expression matches, such as 'cage[0-9]+'.",
        default=None,
    )
    ratios: tuple[Positive, Positive, Positive] | None = option(
        "The shares of the images in train, val and test. The default is 7:2:1.", default=None
    )
    assign: Mapping[str, str] | None = option(
        "Assign groups to train, val or test by their names. A name may contain the wildcard *.", default=None
    )
    seed: Annotated[int, Meta(ge=0)] = option(
        "The random seed for the split and the augmentation.", default=0
    )
    keep_split: PathLike | None = option(
        "An earlier data set whose images keep their split. The default is the data set that is being "
        "replaced, or else a data set beside it that has some of these images.",
        default=None,
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        for group, split in (self.assign or {}).items():
            if split not in SPLITS:
                cause = "the split must be train, val or test."
                yield Problem(cause, code="invalid_value", option="assign", value=f"{group}={split}")

    @property
    def asks_for_another_rule(self) -> bool:
        return bool(self.group_by != "auto" or self.group_pattern or self.ratios or self.seed)

    @property
    def asks_for_a_new_split(self) -> bool:
        return bool(
            self.group_by != "auto" or self.group_pattern or self.ratios or self.assign or self.keep_split
        )
