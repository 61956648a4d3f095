"""What a new model has seen: its training images, and those of the weights that it begins from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mmhen.engine.checkpoint import VERSION
from mmhen.engine.weights.file import read_tensors
from mmhen.evaluation.seen import Seen
from mmhen.io.model.card import read_card
from mmhen.progress import notice
from mmhen.structures import LabelSet, ModelCard


def with_seen(
    card: ModelCard, weights: Path | None, labels: LabelSet, digests: Sequence[str], data: Path
) -> ModelCard:
    """`digests` are those of the training images' files."""
    inherited = _seen_by(weights)
    for split in ("val", "test") if inherited.digests else ():
        if found := inherited.among(labels.of_split(split).images, data):
            notice(
                f"The starting weights were trained on {len(found)} of the {split} images, such as "
                f"{found[0].name}. So mmhen test will refuse to score this model on that split."
            )
    seen = Seen.of_images(labels.of_split("train").images, digests) | inherited
    return replace(card, seen=seen.digests, signatures=seen.signatures)


def _seen_by(weights: Path | None) -> Seen:
    """Only mmhen's own checkpoints say what they were trained on."""
    if weights is None or weights.suffix.lower() == ".safetensors":
        return Seen()
    fields = read_tensors(weights).get("mmhen")
    return Seen.of_card(read_card(fields, VERSION, weights)) if isinstance(fields, dict) else Seen()
