"""Write one small example of each of our formats, for tests/test_stored.py to open in every later release.

    python tools/maintenance/store_examples.py WORK_DIR

Run it once for a release that changes a format, and commit the archive. Never replace an earlier archive.
WORK_DIR is recorded in the files, so choose a path that says nothing about you. All of it is simulated.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

from mmhen import __version__
from mmhen.cli import main
from mmhen.engine.config import load_config
from mmhen.io.thermal.grid import Grid
from mmhen.io.thermal.stills import write_thermal_png
from mmhen.io.video.writer import VideoWriter
from mmhen.simulate.cage_footage import CageCamera
from mmhen.structures import Size
from mmhen.workflows.simulate import simulate_cages

SIZE = Size(96, 128)
TINY = {
    "model.backbone": {
        "_delete_": True,
        "type": "ResNet",
        "depth": 18,
        "base_channels": 2,
        "stem_channels": 8,
    },
    "model.neck": {"in_channels": [4, 8, 16], "out_channels": 8},
    "model.rpn_head": {"in_channels": 8, "feat_channels": 8},
    "model.roi_head.bbox_roi_extractor.out_channels": 8,
    "model.roi_head.mask_roi_extractor.out_channels": 8,
    "model.roi_head.detail_roi_extractor.out_channels": 2,
    "model.roi_head.bbox_head": {"in_channels": 8, "fc_out_channels": 16},
    "model.roi_head.mask_head": {"in_channels": 8, "detail_channels": 2, "width": 8},
    "optim_wrapper.optimizer.lr": 0.01,
    "train_cfg": {"max_iters": 600, "val_interval": 300},
    "channels_last": False,
}
PAPER = """version: 1
title: Example
tables: [{id: "1", caption: Tiny, columns: [segm.AP], rows: [{label: Tiny, config: tiny.py}]}]
"""
RUN = "reproduction/runs/tiny/seed0"
COMMANDS = f"""
convert simulated --to labelme --out labelme
convert simulated --to via --out labelme/via.json
prepare simulated --out data
reproduce paper.yml --data data --out reproduction
test {RUN} --json scores.json
export {RUN} --out model.onnx
frames cage.mp4 --count 2 --out frames
predict model.onnx cage.mp4 --out predictions
analyze model.onnx cage.mp4 --birds 10 --out analysis
agree analysis analysis/events.boris
temperature model.onnx cage.mp4 --range 17.5,42 --out temperatures
"""


def write_examples() -> None:
    simulate_cages("simulated", (8, 2, 2), SIZE)
    with VideoWriter(Path("cage.mp4"), SIZE) as video:
        for shot in CageCamera(0, 3, fixed_range=True, size=SIZE, step_s=0.5).shots():
            video.write(shot.pixels, shot.time_s)
    celsius = np.linspace(20, 40, SIZE.height * SIZE.width).reshape(SIZE).round()
    write_thermal_png(Path("celsius.png"), Grid.of(celsius))
    Path("tiny.py").write_text(load_config(Path("lite"), TINY).pretty_text, encoding="utf-8")
    Path("paper.yml").write_text(PAPER, encoding="utf-8")
    for line in COMMANDS.strip().splitlines():
        try:
            main(line.split())
        except SystemExit as stop:
            if stop.code:
                raise
    # No release reads its pages and figures again, and they would be most of the archive.
    for pattern in (
        "*.html",
        "*.pdf",
        "figures/*",
        "pictures/*",
        "curves.png",
        "contact_sheet.jpg",
        "*_diff*.png",
    ):
        for path in Path().rglob(pattern):
            path.write_bytes(b"")
    shutil.rmtree("simulated")


if __name__ == "__main__":
    archive = Path(__file__).parents[2].resolve() / "tests" / "stored" / __version__
    if Path(f"{archive}.zip").exists():
        sys.exit(f"{archive}.zip: exists, and stays as it is. Raise the version first.")
    (work := Path(sys.argv[1])).mkdir()
    with chdir(work):
        write_examples()
    shutil.make_archive(str(archive), "zip", work)
