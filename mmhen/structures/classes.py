"""Class names, and when two spellings are one class."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

CAGED_CLASSES = ("Chicken-half", "Chicken-whole", "Chicken-few", "Chicken-many")
DEFAULT_CLASS = "chicken"
UNSURE_LABEL = "unsure"


def class_key(label: str) -> str:
    """Equal for labels that differ only by letter case, spaces, - or _."""
    label = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"[\s_\-\u2010-\u2015\u200b\ufeff]", "", label) or label.strip()


def is_unsure(label: str) -> bool:
    return class_key(label) in (UNSURE_LABEL, "ignore")


def nearest_class(label: str, classes: Iterable[str]) -> str:
    by_key = {class_key(name): name for name in classes}
    return by_key[difflib.get_close_matches(class_key(label), by_key, n=1, cutoff=0)[0]] if by_key else ""
