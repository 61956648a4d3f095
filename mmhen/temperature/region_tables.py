"""The figures of named regions and spots, as columns of their bird."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mmhen.temperature.mates import from_mates
from mmhen.temperature.regions import REGION, SPOT, column_name, is_head


def region_columns(names: Iterable[tuple[str, str]]) -> list[str]:
    """The columns for these pairs of a name and a kind."""
    endings = {REGION: ("mean_c", "max_c", "at_least"), SPOT: ("spot_c", "at_least")}
    columns = (f"{column_name(name)}_{ending}" for name, kind in sorted(names) for ending in endings[kind])
    return list(dict.fromkeys(columns))


def with_regions(birds: pd.DataFrame, regions: pd.DataFrame) -> pd.DataFrame:
    """The birds with their regions' columns, and with the head's where a region is known to be on it.

    A region's `row` is a label of `birds`. Several of one name, such as two feet, count as one.
    """
    owned = regions[regions.row.notna() & regions.max_c.notna()].astype({"row": int})
    columns = {}
    for name, named in owned.groupby(owned["name"].map(column_name)):
        columns[f"{name}_at_least"] = named.groupby("row").at_least.any().astype("boolean")
        for kind, shapes in named.groupby("kind"):
            sums = (shapes.mean_c * shapes.pixels).groupby(shapes.row).sum()
            sums = sums.mask(shapes.mean_c.isna().groupby(shapes.row).any())
            means = sums / shapes.groupby("row").pixels.sum()
            columns[f"{name}_spot_c" if kind == SPOT else f"{name}_mean_c"] = means
            if kind == REGION:
                columns[f"{name}_max_c"] = shapes.groupby("row").max_c.max()
    heads = owned[owned["name"].map(is_head).astype(bool)].groupby("row")
    own_heads = birds.hottest_c[birds.part.map(is_head).astype(bool)]
    birds = birds.assign(
        **columns,
        head_c=own_heads.reindex(birds.index).fillna(heads.hottest_c.max()),
        at_least=birds.at_least | heads.at_least.any().reindex(birds.index, fill_value=False),
    )
    lone = ~birds.group.to_numpy()
    versus_mates = from_mates(birds, "head_c", lone)[0]
    return birds.assign(
        head_vs_mates_c=np.where(lone, versus_mates, np.nan),
        head_vs_background_c=birds.head_c - birds.background_c,
    )
