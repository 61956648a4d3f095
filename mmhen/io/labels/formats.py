"""The table of label formats. Recognition, writing, help and messages all follow from it."""

from collections.abc import Iterable

from mmhen.errors import InputError
from mmhen.io.labels import coco, cvat, labelme, via, via3, voc, yolo
from mmhen.io.labels.label_format import LabelFormat, Writer

FORMATS: dict[str, LabelFormat] = {
    "labelme": labelme.LABELME,
    "coco": coco.COCO,
    "via": via.VIA,
    "via-export": via.VIA_EXPORT,
    "via3": via3.VIA3,
    "cvat": cvat.CVAT,
    "voc": voc.VOC,
    "yolo": yolo.YOLO,
}
"""By the name that `convert` and `write_labels` take. The first format that recognises a file reads it."""


def writable_formats() -> dict[str, LabelFormat]:
    return {name: FORMATS[name] for name in sorted(FORMATS) if FORMATS[name].write}


def writer_of(to: str) -> Writer:
    if to in FORMATS and (write := FORMATS[to].write):
        return write
    cause = f"is not a label format that can be written. Choose {join_with_or(writable_formats())}."
    raise InputError(cause, code="invalid_value", option="to", value=to)


def readable_titles() -> str:
    """The formats that can be read, for a message."""
    return join_with_or(one.title for one in FORMATS.values() if one.read or one.read_unrecognised)


def join_with_or(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last
