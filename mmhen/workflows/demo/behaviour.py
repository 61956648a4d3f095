"""The step of `mmhen demo` that measures behaviour."""

from pathlib import Path

from mmhen.simulate.pen_files import write_pen
from mmhen.simulate.pens import Pen
from mmhen.structures import Size
from mmhen.workflows.analyze import analyze

PEN_S = 60
PEN_FPS = 2
HENS = 30
CAGED_HENS = 11


def demo_behaviour(model: Path, cage: Path, out: Path, device: str | None = None) -> None:
    """Write `out/huddles` from the cage's video and `model`, and `out/preening` from a simulated pen.

    The model knows no preening, and a second training would double the wait. So the pen's detections are the
    simulator's own boxes, taken in as another tool's would be.
    """
    analyze(model, [cage], out / "huddles", birds=CAGED_HENS, device=device, sample_fps=5, overwrite=True)
    video, boxes, zones = (out / "pen" / name for name in ("pen.mp4", "true_boxes.txt", "zones.json"))
    write_pen(Pen(Size(360, 400), 0, PEN_S, HENS), video, boxes, zones, PEN_FPS)
    analyze(
        None,
        [video],
        out / "preening",
        detections=[boxes],
        fps=PEN_FPS,
        duration_s=PEN_S,
        birds=HENS,
        zones=zones,
        overwrite=True,
    )
