"""On which machine a model's time per image was taken."""

from pathlib import Path

from mmhen.io.files import read_json, write_text
from mmhen.workflows.test import SplitPredictions, predict_split


def predict_timed(model: Path, data: Path, split: str, device: str | None) -> tuple[SplitPredictions, str]:
    """The predictions, and where they were timed. A run keeps both, so that may not be here."""
    earlier = set(model.glob("predictions/*/info.json"))
    tested = predict_split(model, data, split, device)
    for info in model.glob("predictions/*/info.json"):
        if read_json(info)["ms_per_image"] == tested.ms_per_image:
            record = info.with_name("machine.txt")
            if info not in earlier:
                write_text(record, _this_machine(device))
            return tested, record.read_text("utf-8") if record.is_file() else "an unknown machine"
    return tested, _this_machine(device)


def _this_machine(device: str | None) -> str:
    from mmhen.engine.machine import describe_machine

    return describe_machine(device)
