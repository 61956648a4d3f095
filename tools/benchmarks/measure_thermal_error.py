"""Radiometric values against FLIR's exports, and colourised values against radiometric ones.

python tools/benchmarks/measure_thermal_error.py FOLDER

FOLDER holds the FLIR pictures and exports that docs/validation.md names.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.zones import Zone
from mmhen.io.image import write_image
from mmhen.io.thermal import Reference, ThermalOptions, read_thermal
from mmhen.structures import ThermalFrame

EXPORTS = (
    ("ducks_i7.jpg", "ducks_i7.csv", None),
    ("flying_fox_e60bx.jpg", "flying_fox_e60bx.csv", None),
    ("floor_e60.jpg", "floor_e60.csv", None),
    ("roof_e30bx.jpg", "roof_e30bx.csv", None),
    ("iguana_sc660.jpg", "iguana_researchir_E0.96.csv", None),
    ("iguana_sc660.jpg", "iguana_thermacam_E0.90.csv", 0.9),
)
TRANSFERS = (
    ("IR_2412.jpg", "iguana_sc660.jpg"),
    ("iguana_sc660.jpg", "IR_2412.jpg"),
    ("flying_fox_e60bx.jpg", "floor_e60.jpg"),
)
"""Pairs of scenes from one model of camera."""
_SQUARES = 6


def read(path: Path, **options: object) -> ThermalFrame:
    (frame,) = read_thermal(path, ThermalOptions(**options))
    return frame


def export_rows(folder: Path) -> Iterator[str]:
    for picture, export, emissivity in EXPORTS:
        ours = read(folder / picture, emissivity=emissivity).celsius
        theirs = read(folder / export).celsius
        # The roof's export stops at -40 °C.
        yield f"| `{picture}` | `{export}` | {np.abs(ours - theirs)[theirs > -40].mean():.3f} |"


def format_errors(frame: ThermalFrame, truth: np.ndarray, where: np.ndarray) -> str:
    """The median and the 95th percentile of the absolute error, where a plain value is given."""
    if frame.celsius is None:
        return "refused"
    errors = np.abs(frame.celsius - truth)[where & ~frame.at_least & ~frame.at_most]
    return "{:.2f} ({:.2f})".format(*np.nanpercentile(errors, [50, 95]))


def patch_in(estimate: np.ndarray, truth: np.ndarray, where: np.ndarray) -> Reference:
    """The evenest square in the warmest third of the scene: a reference is about as warm as a bird."""
    side = max(len(truth) // 40, 5) | 1
    mean, square = (cv2.blur(np.nan_to_num(truth) ** power, (side, side)) for power in (1, 2))
    usable = where & np.isfinite(estimate)
    whole = cv2.erode(usable.view(np.uint8), np.ones((side, side)), borderValue=0).view(bool)
    spread = np.where(whole & (mean >= np.percentile(truth[usable], 67)), square - mean**2, np.inf)
    row, column = np.unravel_index(spread.argmin(), spread.shape)
    return Reference(
        Zone(int(column) - side // 2, int(row) - side // 2, side, side), float(mean[row, column])
    )


def colour_row(path: Path, scratch: Path) -> str:
    """Calibration sees the black squares of a chessboard, and every error is taken on the white ones."""
    original = read(path)
    truth = cv2.resize(original.celsius, original.size[::-1], interpolation=cv2.INTER_LINEAR)
    rows, columns = np.indices(original.size) * _SQUARES // np.reshape(original.size, (2, 1, 1))
    black = (rows + columns) % 2 == 0
    write_image(colours := scratch / path.stem / "frame.png", original.pixels)
    np.save(matrix := colours.with_suffix(".npy"), np.where(black, truth, np.nan))

    plain = read(colours)
    if plain.celsius is None:
        return f"| `{path.name}` | refused | | | |"
    unsaturated = ~plain.at_least & ~plain.at_most
    by_patch = read(colours, reference=patch_in(plain.celsius, truth, black & unsaturated))
    try:
        by_frame = format_errors(read(colours, calibrate=matrix), truth, ~black)
    except InputError:
        by_frame = "refused"
    errors = " | ".join(
        [format_errors(plain, truth, ~black), format_errors(by_patch, truth, ~black), by_frame]
    )
    return "| `{}` | {:.1f} to {:.1f} | {} |".format(path.name, *plain.range_c, errors)


def transfer(source: Path, target: Path, scratch: Path) -> str:
    original = read(target)
    write_image(colours := scratch / f"from {source.stem}" / "frame.png", original.pixels)
    error = format_errors(
        read(colours, calibrate=source), original.celsius, np.ones(original.size, dtype=bool)
    )
    return f"{target.name}, calibrated on {source.name}: {error}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(
        "| Picture | Export | Mean absolute difference, °C |\n| --- | --- | --- |",
        *export_rows(folder),
        sep="\n",
    )
    print("\n| Picture | Bar, °C | Uncalibrated | `--reference` | `--calibrate` |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for file in sorted(folder.glob("*.jpg")):
            if read(file).method == "radiometric":
                print(colour_row(file, Path(temporary)))
        print()
        for source, target in TRANSFERS:
            print(transfer(folder / source, folder / target, Path(temporary)))
