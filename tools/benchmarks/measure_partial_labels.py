"""How often partial labels are noticed, and how often complete ones are taken for partial.

    python tools/benchmarks/measure_partial_labels.py data/flock scenes/*/labels.json

Give sets in which every bird is labelled. Each trial draws some images, and drops labels at random.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmhen.evaluation.partial_labels import find_partial_labels
from mmhen.io.labels import read_labels
from mmhen.structures import LabelSet


def thinned(labels: LabelSet, share: float, images: int, seed: int) -> LabelSet:
    rng = np.random.default_rng(seed)
    drawn = [labels.images[row] for row in rng.permutation(len(labels.images))[:images]]
    kept = [replace(one, instances=one.instances[rng.random(len(one.instances)) < share]) for one in drawn]
    return replace(labels, images=tuple(kept))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--images", type=int, default=24)
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()

    print(f"Trials of {arguments.trials} called partial, with all, two thirds and a third of the labels:")
    for path in arguments.sets:
        labels = read_labels(path)
        counts = [
            sum(
                find_partial_labels(thinned(labels, share, arguments.images, seed)) is not None
                for seed in range(arguments.trials)
            )
            for share in (1, 2 / 3, 1 / 3)
        ]
        print(*counts, path, flush=True)


if __name__ == "__main__":
    main()
