"""Makes a list of classes from the labels that people typed."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from mmhen.errors import InputError, option_name
from mmhen.io.labels.reading import Annotation, ParseContext
from mmhen.structures import UNSURE
from mmhen.structures.classes import (
    CAGED_CLASSES,
    DEFAULT_CLASS,
    class_key,
    is_unsure,
    nearest_class,
)

MAX_CLASSES = 2000
MAX_LABEL_LENGTH = 200

DROPPED = "shapes whose label was renamed to nothing, or is _background_: left out"
NO_CLASS = "birds that have no class, where there are several classes: treated as unsure"
SINGLE_CLASS = "birds with no class: given the only class"


def resolve_classes(
    context: ParseContext,
    classes: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    keep_order: bool = False,
) -> tuple[tuple[str, ...], dict[str | None, int]]:
    """The classes, and the index of each label that is kept. Unknown labels become `context`'s problems."""
    birds = [bird for annotations in context.images for bird in annotations.birds]
    uses = Counter(bird.label for bird in birds)
    labels = [*context.declared, *(label for label, _ in uses.most_common() if label is not None)]
    _check_limits(context, birds, labels)
    renamed = _apply_rename(context, labels, rename or {})
    if classes:
        names = _first_spellings(classes)
    else:
        names = _order_classes(
            _first_spellings(renamed.values()), {renamed.get(n, "") for n in context.declared}, keep_order
        )
        if not names and None in uses:
            names = [DEFAULT_CLASS]
        _remark_lookalikes(context, names)
    index_of = {class_key(name): index for index, name in enumerate(names)}
    indexes: dict[str | None, int] = {None: 0 if len(names) == 1 else UNSURE}
    for label, name in renamed.items():
        if is_unsure(name):
            indexes[label] = UNSURE
        elif class_key(name) in index_of:
            indexes[label] = index_of[class_key(name)]
    _report_labels(context, birds, renamed, indexes, names)
    return tuple(names), indexes


def _check_limits(context: ParseContext, birds: list[Annotation], labels: list[str]) -> None:
    if len(set(labels)) > MAX_CLASSES:
        raise InputError(
            f"there are more than {MAX_CLASSES} different labels. Give each bird the name of its class, not "
            f"a name of its own. In VIA, pass {option_name('class_attribute')}.",
            code="too_large",
            path=context.images[0].source if context.images else None,
        )
    if long := next((label for label in labels if len(label) > MAX_LABEL_LENGTH), None):
        cause = f'label "{long[:20]}..." has more than {MAX_LABEL_LENGTH} characters. Shorten it.'
        if place := next((bird.place for bird in birds if bird.label == long), None):
            raise InputError(place.problem(cause, "too_large"))
        raise InputError(cause, code="too_large", where="the list of classes")


def _apply_rename(context: ParseContext, labels: Sequence[str], rename: Mapping[str, str]) -> dict[str, str]:
    """Each label's new name. One that is dropped has no entry."""
    exact = {class_key(old): old for old in rename}
    patterns = [old for old in rename if "*" in old]
    renamed = {}
    used = set()
    for label in dict.fromkeys(labels):
        key = class_key(label)
        old = exact.get(key) or next((old for old in patterns if fnmatchcase(key, class_key(old))), None)
        used.add(old)
        name = (label if old is None else rename[old]).strip()
        if name and name != "_background_":
            renamed[label] = name
    for old in rename:
        if old not in used:
            context.remark(f"names in {option_name('rename')} that no label has", old)
    return renamed


def _first_spellings(labels: Iterable[str]) -> list[str]:
    """The first spelling of each class."""
    first: dict[str, str] = {}
    for label in labels:
        if not is_unsure(label):
            first.setdefault(class_key(label), unicodedata.normalize("NFC", label).strip())
    return list(first.values())


def _order_classes(names: list[str], declared: set[str], keep_order: bool) -> list[str]:
    caged = [class_key(name) for name in CAGED_CLASSES]
    if not keep_order and all(class_key(name) in caged for name in names):
        return sorted(names, key=lambda name: caged.index(class_key(name)))
    listed = set(map(class_key, declared))
    return sorted(names, key=lambda name: "" if class_key(name) in listed else class_key(name))


def _remark_lookalikes(context: ParseContext, names: list[str]) -> None:
    reason = f"classes with nearly the same name: kept separate; to join them, use {option_name('rename')}"
    typed = [name for name in names if name not in context.declared][:100]
    for index, name in enumerate(typed):
        for other in difflib.get_close_matches(name, typed[:index], n=1, cutoff=0.87):
            context.remark(reason, f'"{name}" and "{other}"')


def _report_labels(
    context: ParseContext,
    birds: list[Annotation],
    renamed: dict[str, str],
    indexes: dict[str | None, int],
    names: list[str],
) -> None:
    unnamed = [bird for bird in birds if bird.label is None]
    if unnamed and len(unnamed) == len(birds):
        if len(names) > 1:
            cause = (
                f"no shape has a class, but there are {len(names)} classes. "
                f"Give each shape its class, or pass one class to {option_name('classes')}."
            )
            context.problems.append(unnamed[0].place.problem(cause, "ambiguous", "classes"))
        return
    for bird in unnamed:
        context.remark(SINGLE_CLASS if len(names) == 1 else NO_CLASS, bird.place)
    nearest = {label: nearest_class(name, names) for label, name in renamed.items() if label not in indexes}
    for annotations in context.images:
        reported = set()
        for bird in annotations.birds:
            if bird.label in indexes or bird.label is None:
                continue
            if bird.label not in renamed:
                context.remark(DROPPED, bird.place)
            elif bird.label not in reported:
                reported.add(bird.label)
                remedy = option_name("rename", {bird.label: nearest[bird.label]})
                cause = (
                    f'label "{renamed[bird.label]}" is not a class. Did you mean '
                    f'"{nearest[bird.label]}"? Correct it, or pass {remedy}.'
                )
                context.problems.append(bird.place.problem(cause, "unknown_name", "rename"))
