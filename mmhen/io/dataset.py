"""A prepared data set: `images/` and `annotations/{train,val,test}.json`."""

from dataclasses import replace
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.files import read_json
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask, Size


def read_split(folder: Path, split: str) -> LabelSet:
    path = folder / "annotations" / f"{split}.json"
    if not path.is_file():
        raise InputError(f"{folder}: has no annotations/{split}.json. Make a data set with mmhen prepare.")
    content = read_json(path)
    categories = [category["id"] for category in content["categories"]]
    images = []
    for image in content["images"]:
        size = Size(image["height"], image["width"])
        entries = [entry for entry in content["annotations"] if entry["image_id"] == image["id"]]
        shapes = [entry["segmentation"] for entry in entries]
        masks = [Mask.from_rle(s) if isinstance(s, dict) else Mask.from_polygons(s, size) for s in shapes]
        instances = Instances.of(size, [categories.index(entry["category_id"]) for entry in entries], masks)
        name = image["file_name"]
        labelled = LabelledImage(name, instances, folder / "images" / name, group=image.get("group"))
        images.append(replace(labelled, split=split))
    return LabelSet(tuple(category["name"] for category in content["categories"]), tuple(images))
