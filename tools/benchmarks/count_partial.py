"""Count the birds that models find in a data set's own frames, where only some birds are labelled.

    python tools/benchmarks/count_partial.py data/broilers before.onnx after.onnx \
        --reference flock.onnx --reference-scale 0.5 --overlays overlays

The labels cannot say how many birds there are, so a model from another, fully labelled set gives a
reference. Its birds are model-labelled. The other models run on the whole frame, as in `mmhen test`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from mmhen.imaging.overlap import box_iou
from mmhen.inference.tiled import TiledModel
from mmhen.io.labels import load_pixels
from mmhen.io.labels.dataset import read_dataset
from mmhen.structures import Instances
from mmhen.workflows.models import load_model


def share_found(birds: Sequence[Instances], found: Sequence[Instances]) -> float:
    """The share of `birds` whose box has an IoU above 0.5 with one in `found`."""
    hits = sum(
        (box_iou(one.boxes, other.boxes) > 0.5).any(axis=1).sum()
        for one, other in zip(birds, found, strict=True)
    )
    return hits / max(sum(map(len, birds)), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--reference-scale", type=float, default=1)
    parser.add_argument("--split", choices=["train", "val", "test"], help="the default is all")
    parser.add_argument("--overlays", type=Path, help="a folder for each model's first and last frame")
    arguments = parser.parse_args()

    labels = read_dataset(arguments.data)
    images = (labels.of_split(arguments.split) if arguments.split else labels).images
    labelled = [image.instances for image in images]
    detectors = {"reference": TiledModel(load_model(arguments.reference), arguments.reference_scale)}
    detectors |= {path.stem: load_model(path) for path in arguments.models}
    print(f"{len(images)} frames, with {sum(map(len, labelled)) / len(images):.1f} labelled birds a frame.")
    print("model                 threshold  birds a frame  of labelled  of reference  in reference")
    reference: list[Instances] = []
    for name, detector in detectors.items():
        found = [detector.detect(load_pixels(image)) for image in images]
        reference = reference or found
        print(
            f"{name:20} {detector.threshold:10.2f} {sum(map(len, found)) / len(images):14.1f} "
            f"{share_found(labelled, found):12.0%} {share_found(reference, found):13.0%} "
            f"{share_found(found, reference):13.0%}"
        )
        if arguments.overlays:
            arguments.overlays.mkdir(parents=True, exist_ok=True)
            for end, row in ("first", 0), ("last", -1):
                picture = found[row].plot(load_pixels(images[row]), captions=False)
                picture.save(arguments.overlays / f"{name}_{end}.png")


if __name__ == "__main__":
    main()
