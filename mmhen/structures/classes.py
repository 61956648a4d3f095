"""Class names, and when two spellings are one class."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

CAGED_CLASSES = ("Chicken-half", "Chicken-whole", "Chicken-few", "Chicken-many")
DEFAULT_CLASS = "chicken"
UNSURE_LABEL = "unsure"

_SINGLE_BIRD = re.compile(
    "(white|brown|black|laying|broiler)?"
    "(bird|broiler|chick|chicken|cockerel|duck|fowl|hen|layer|other|poultry|pullet|quail|rooster|turkey)s?"
    "|chicken(half|whole)|ayam|frango|gallina|huhn|kip|pollo|poulet|鸡"
)
_HUDDLE = re.compile("(cluster|crowd|group|huddle|pile)s?|chicken(few|many)")


def class_key(label: str) -> str:
    """Equal for labels that differ only by letter case, spaces, - or _."""
    label = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"[\s_\-\u2010-\u2015\u200b\ufeff]", "", label) or label.strip()


def is_unsure(label: str) -> bool:
    return class_key(label) in (UNSURE_LABEL, "ignore")


def is_single_bird_name(name: str) -> bool:
    """Whether a class is for any one bird, whatever it does."""
    return bool(_SINGLE_BIRD.fullmatch(class_key(name)))


def is_huddle_name(name: str) -> bool:
    """Whether one detection stands for several birds. "Huddling" is what a single bird does."""
    return bool(_HUDDLE.fullmatch(class_key(name)))


def nearest_class(label: str, classes: Iterable[str]) -> str:
    by_key = {class_key(name): name for name in classes}
    return by_key[difflib.get_close_matches(class_key(label), by_key, n=1, cutoff=0)[0]] if by_key else ""
