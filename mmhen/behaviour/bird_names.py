"""What the names of classes tell: whether they are birds, huddles, behaviours or something else."""

import re
from collections.abc import Sequence

from mmhen.structures.classes import class_key, is_single_bird_name
from mmhen.structures.classes import is_huddle_name as is_huddle_name


def _words(text: str) -> set[str]:
    return {word + ending for word in text.split() for ending in ("", "s")}


_OBJECTS = _words("background egg hand human people person worker")
_REMAINDERS = _words("else misc neutral no non none normal not other unknown") | {"其他", "其它"}
_STILL = _words("idle inactive lie lying perching rest resting sit sitting sleep sleeping static still")
_UPRIGHT = _words("active locomotion move moving run running stand standing walk walking")


def is_bird_name(name: str) -> bool:
    """Whether it says what a thing is, and not what it does."""
    return is_single_bird_name(name) or is_huddle_name(name)


def is_object_name(name: str) -> bool:
    return class_key(name) in _OBJECTS


def single_bird_labels(classes: Sequence[str]) -> list[int]:
    """The classes in which one detection is one bird."""
    return [label for label, name in enumerate(classes) if not (is_huddle_name(name) or is_object_name(name))]


def is_remainder_name(name: str) -> bool:
    """Whether it takes the birds that fit no other class, as "other", "hen" and "not preening" do."""
    return is_single_bird_name(name) or _has_word(name, _REMAINDERS) or class_key(name).startswith("non")


def is_still_name(name: str) -> bool:
    return _has_word(name, _STILL)


def is_upright_name(name: str) -> bool:
    return _has_word(name, _UPRIGHT)


def _has_word(name: str, words: set[str]) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return not words.isdisjoint(re.split(r"[\W\d_]+", spaced.casefold()))
