"""Classes that say what a thing is, and not what it does."""

from mmhen.structures.classes import CAGED_CLASSES, class_key

_BIRDS = {"bird", "broiler", "chick", "chicken", "hen", "layer", "other", "pullet", "turkey"}
_BIRDS |= {f"{word}s" for word in _BIRDS} | set(map(class_key, CAGED_CLASSES))


def is_bird_name(name: str) -> bool:
    return class_key(name) in _BIRDS
