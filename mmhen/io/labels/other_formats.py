"""Names the format of a label file that cannot be read, so that its user knows what to export instead."""

from contextlib import suppress
from pathlib import Path

from mmhen.io.labels.xml_file import root_tag

_HEAD_BYTES = 65_536
_BY_SUFFIX = {
    ".zip": "a ZIP archive",
    ".rar": "a RAR archive",
    ".7z": "a 7-Zip archive",
    ".tar": "a tar archive",
    ".tfrecord": "a TensorFlow record",
    ".record": "a TensorFlow record",
    ".slp": "a SLEAP project",
    ".roi": "an ImageJ region",
    ".geojson": "a GeoJSON file",
    ".boris": "a BORIS project",
}
_JSON = (".json", ".jsonl", ".ndjson")
_BY_WORDS = (
    ("a Label Studio export", _JSON, ('"from_name"', '"to_name"')),
    ("a Label Studio export", _JSON, ('"original_width"', '"annotation_id"')),
    ("a Create ML file", _JSON, ('"image', '"annotations"', '"coordinates"')),
    ("a Supervisely file", _JSON, ('"objects"', '"classtitle"')),
    ("a Datumaro file", _JSON, ('"categories"', '"items"')),
    ("a V7 Darwin file", _JSON, ('"item"', '"slots"')),
    ("a Labelbox export", _JSON, ('"data_row"',)),
    ("a VoTT file", _JSON, ('"asset"', '"regions"')),
    ("a list of a model's COCO results", _JSON, ('"image_id"', '"score"')),
    ("a file of the LabelMe web tool", (".xml",), ("<annotation", "<pt>")),
    ("a CSV export of VIA 3", (".csv",), ("metadata_id", "spatial_coordinates")),
    ("a DeepLabCut table", (".csv",), ("scorer", "bodyparts")),
    ("a TensorFlow table of boxes", (".csv",), ("xmin", "ymax")),
)
_BY_KIND = dict.fromkeys(_JSON, "a JSON file") | {".csv": "a CSV table", ".xlsx": "an Excel workbook"}


def known_format(path: Path) -> str | None:
    """Such as "a Label Studio export"."""
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    candidates = [(title, words) for title, suffixes, words in _BY_WORDS if suffix in suffixes]
    if not candidates or not path.is_file():
        return None
    with suppress(OSError), path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").lower()
        return next((title for title, words in candidates if all(w.encode() in head for w in words)), None)
    return None


def is_archive(path: Path) -> bool:
    return _BY_SUFFIX.get(path.suffix.lower(), "").endswith("archive")


def file_kind(path: Path) -> str | None:
    """For a file of no known format that may still hold labels."""
    if path.suffix.lower() == ".xml" and path.is_file():
        return f"an XML file of <{tag}>" if (tag := root_tag(path)) else "an empty or damaged XML file"
    return _BY_KIND.get(path.suffix.lower())
