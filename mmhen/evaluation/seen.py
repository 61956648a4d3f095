"""The images that a model was trained on, and the check that it is not scored on them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.imaging.signature import SignatureIndex, digest_in, is_signature, make_signature
from mmhen.io.digest import file_digest
from mmhen.io.labels.dataset import list_splits, read_dataset, read_split
from mmhen.io.labels.grey_range import load_model_input
from mmhen.io.thermal.pictures import GreyRange
from mmhen.structures import LabelledImage, LabelSet, ModelCard


@dataclass(frozen=True)
class Seen:
    """As in a model's card."""

    digests: tuple[str, ...] = ()
    signatures: tuple[str, ...] = ()

    @classmethod
    def of_card(cls, card: ModelCard, data: Path) -> "Seen":
        """A card of mmhen 0.1.0 has no signatures. For other `data` than its own, its data set gives them."""
        own = Path(card.data)
        if card.seen and not card.signatures and own.resolve() != data.resolve():
            with suppress(InputError, OSError):
                digests = set(card.seen)
                images = [image for image in read_dataset(own).images if file_digest(image.path) in digests]
                return cls(card.seen, cls.of_images(images).signatures)
        return cls(card.seen, card.signatures)

    @classmethod
    def of_images(cls, images: Sequence[LabelledImage], digests: Iterable[str] | None = None) -> "Seen":
        """`digests` are those of the images' files, if they are already known."""
        digests = tuple(digests or (file_digest(image.path) for image in images))
        return cls(digests, tuple(dict.fromkeys(map(_signature, images, digests))))

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(
            tuple(dict.fromkeys(self.digests + other.digests)),
            tuple(dict.fromkeys(self.signatures + other.signatures)),
        )

    def among(
        self, images: Sequence[LabelledImage], data: Path, grey_range: GreyRange | None = None
    ) -> list[LabelledImage]:
        """Those of the images in `data` that are seen pictures, or tiles or copies of them.

        Images without birds are passed over, since an empty pen looks the same at any time.
        """
        digests = {*self.digests, *map(digest_in, self.signatures)} - {""}
        index = SignatureIndex(self.signatures)
        found = []
        alike = []
        for image in images:
            if image.instances.ignored.all():
                continue
            digest = file_digest(image.path)
            if digests & {digest, digest_in(image.signature or "")}:
                found.append(image)
            elif self.signatures and (match := index.find(_signature(image, digest, grey_range), image)):
                alike.append((image, match))
        # `prepare` has compared the images of its data set more closely than signatures can.
        compared = _recorded_in_train(data) if alike else set()
        return found + [image for image, match in alike if match not in compared]


def check_not_trained_on(card: ModelCard, model: Path, truth: LabelSet, data: Path) -> None:
    """Refuse to score a model on images that it, or the weights that it began from, were trained on."""
    if seen := Seen.of_card(card, data).among(truth.images, data, card.grey_range):
        raise InputError(
            f"was trained on {len(seen)} of the images that it would be scored on, such as {seen[0].name}. "
            "This includes tiles, copies, and the images that its starting weights were trained on. Score "
            f"it on other images with {option_name('data')}, make a data set in which these images stay in "
            f"train with {option_name('keep_split', command='prepare')}, or train from other weights.",
            code="leak",
            path=model,
        )


def check_splits_apart(truth: LabelSet, data: Path) -> None:
    """Refuse, before any training, a data set on which every model's test would be refused."""
    training_images = read_split(data, "train").images if "train" in list_splits(data) else ()
    if seen := Seen.of_images(training_images).among(truth.images, data):
        cause = (
            f"has {len(seen)} of its test images in its training split too, such as {seen[0].name}. Split "
            "it again with mmhen prepare."
        )
        raise InputError(cause, code="leak", path=data)


def _signature(image: LabelledImage, digest: str, grey_range: GreyRange | None = None) -> str:
    if image.signature and is_signature(image.signature):
        return image.signature
    return make_signature(load_model_input(image, grey_range), digest)


def _recorded_in_train(data: Path) -> set[str | None]:
    if "train" not in list_splits(data):
        return set()
    return {image.signature for image in read_split(data, "train").images}
