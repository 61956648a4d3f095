"""Labels in any format, read into a LabelSet and written from one. `formats.py` lists the formats."""

from mmhen.io.labels.embedded import has_pixels, load_pixels
from mmhen.io.labels.reader import read_labels
from mmhen.io.labels.writer import write_labels

__all__ = ["has_pixels", "load_pixels", "read_labels", "write_labels"]
