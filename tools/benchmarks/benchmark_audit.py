"""How many siblings `mmhen audit` finds in a set that was augmented six-fold and then split at random.

    python tools/benchmarks/benchmark_audit.py LABELS [--seed 0] [--stacked]

The copies get random names and no record of their origin, so only their pixels and boxes can give them
away. `--stacked` applies all five augmentations to every copy, where the paper applies one.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from mmhen.imaging.augment import AUGMENTATIONS, augment
from mmhen.io.image import write_image
from mmhen.io.labels import load_pixels, read_labels
from mmhen.io.labels.dataset import write_annotations
from mmhen.structures import SPLITS, LabelledImage
from mmhen.workflows.audit import audit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stacked", action="store_true")
    arguments = parser.parse_args()
    labels = read_labels([arguments.labels])
    rng = np.random.default_rng(arguments.seed)
    families = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        dataset = Path(scratch, "set")
        for image in labels.images:
            source = load_pixels(image)
            for kinds in [(), *(AUGMENTATIONS if arguments.stacked else (kind,) for kind in AUGMENTATIONS)]:
                pixels = source
                birds = image.instances
                for kind in kinds:
                    pixels, birds = augment(pixels, birds, kind, rng)
                name = f"{rng.bytes(8).hex()}.jpg"
                split = str(rng.choice(SPLITS, p=(0.7, 0.2, 0.1)))
                write_image(dataset / "images" / name, pixels)
                families[image.name].append(LabelledImage(name, birds, split=split))
        copies = tuple(copy for family in families.values() for copy in family)
        write_annotations(replace(labels, images=copies), dataset)
        found = {
            frozenset((one.name, other.name)) for one, other, _ in audit(dataset, Path(scratch, "out")).leaks
        }

    pairs = (pair for family in families.values() for pair in combinations(family, 2))
    siblings = {frozenset((one.name, other.name)) for one, other in pairs if one.split != other.split}
    leaking = set().union(*siblings)
    flagged = set().union(*(found & siblings))
    origin = {copy.name: name for name, family in families.items() for copy in family}
    unrelated = {tuple(sorted(origin[name] for name in pair)) for pair in found - siblings}
    print(f"{len(copies)} images from {len(families)}")
    share = len(found & siblings) / len(siblings)
    print(f"sibling pairs found: {len(found & siblings)} of {len(siblings)} ({share:.1%})")
    print(f"images with a sibling in another split, flagged: {len(flagged)} of {len(leaking)}")
    print(f"pairs flagged that come from two source images: {len(found - siblings)}")
    for one, other in sorted(unrelated)[:20]:
        print(f"  {one} and {other}")


if __name__ == "__main__":
    main()
