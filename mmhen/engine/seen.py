"""What a new model has seen: its training images, and those of the weights that it begins from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmhen.engine.weights.start import WeightsUsed
from mmhen.evaluation.seen import Seen
from mmhen.io.model.card import read_card
from mmhen.io.model.checkpoint import VERSION
from mmhen.models.weights.file import read_tensors
from mmhen.models.weights.source import resolve_weights
from mmhen.structures import LabelSet, ModelCard


def with_seen(
    card: ModelCard, weights: WeightsUsed, config: Mapping[str, Any], labels: LabelSet, digests: Sequence[str]
) -> tuple[ModelCard, WeightsUsed]:
    """`digests` are those of the training images' files. The weights get a note if they saw other splits."""
    data = Path(card.data)
    inherited = _seen_by(resolve_weights(config, weights.source, substitute=False).path, data)
    notes = [weights.note] if weights.note else []
    for split in ("val", "test") if inherited.digests else ():
        if found := inherited.among(labels.of_split(split).images, data):
            notes.append(
                f"they were trained on {len(found)} of the {split} images, such as {found[0].name}, "
                "so mmhen test will refuse to score this model on that split"
            )
    seen = Seen.of_images(labels.of_split("train").images, digests) | inherited
    return replace(card, seen=seen.digests, signatures=seen.signatures), replace(
        weights, note="; ".join(notes)
    )


def _seen_by(weights: Path | None, data: Path) -> Seen:
    """Only mmhen's own checkpoints say what they were trained on."""
    if weights is None or weights.suffix.lower() == ".safetensors":
        return Seen()
    fields = read_tensors(weights).get("mmhen")
    return Seen.of_card(read_card(fields, VERSION, weights), data) if isinstance(fields, dict) else Seen()
