"""A frame with what was measured in it, and a cage's temperatures over time."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from PIL import Image, ImageDraw, ImageFont

from mmhen.report.style import colour, for_print, saved_figure
from mmhen.structures import Size
from mmhen.temperature.cage import Timeline
from mmhen.temperature.cage_curve import DAY_S
from mmhen.temperature.episodes import STEP_S
from mmhen.temperature.readings import Outline

PICTURE_PX = 960
LONE = (255, 255, 255)
GROUP = (86, 180, 233)
REGION = (120, 255, 255)
HIGHLIGHT = (0, 255, 120)
_MAX_POINTS = 600
_WARM = colour(1)
_COLD = colour(0)
_PLAIN = colour(6)
_FAINT = colour(11)


def draw_readings(
    pixels: np.ndarray,
    grid: Size,
    birds: pd.DataFrame,
    outlines: Sequence[Outline],
    regions: pd.DataFrame,
    highlighted: int | None = None,
) -> np.ndarray:
    """Outlines and numbers the birds, and boxes the regions. `highlighted` is a label of `birds`."""
    if not np.ptp(pixels[::8, ::8], axis=2).any():
        # A model's grey spans the same temperatures in every frame, which leaves a person little to see.
        pixels = cv2.normalize(pixels, np.empty_like(pixels), 0, 255, cv2.NORM_MINMAX)
    zoom = PICTURE_PX / max(pixels.shape[:2])
    size = round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom)
    canvas = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA)
    per_cell = np.tile(np.divide(size, grid[::-1]), 2)
    captions = []
    middles = []
    for (row, bird), (cells, square) in zip(birds.iterrows(), outlines, strict=True):
        rgb = HIGHLIGHT if row == highlighted else GROUP if bird.group else LONE
        inside = cv2.resize(
            cells.to_pixels(grid).astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT
        )
        contours = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(canvas, contours, -1, (0, 0, 0), 3)
        cv2.drawContours(canvas, contours, -1, rgb, 2 if row == highlighted else 1)
        middles.append(
            _middle(inside, ((bird.left + bird.right) / 2 * zoom, (bird.top + bird.bottom) / 2 * zoom))
        )
        if square:
            left, top, right, bottom = np.multiply(square, per_cell).round().astype(int).tolist()
            cv2.rectangle(canvas, (left, top), (right, bottom), (0, 0, 0), 2)
        words = (
            ["group"] * bird.group
            + ["hottest"] * (not math.isnan(bird.hottest_c))
            + ["at least"] * bird.at_least
        )
        degrees = (
            "no reading"
            if math.isnan(bird.hottest_c)
            else "est. " * (bird.method == "estimated") + f"{bird.hottest_c:.1f}"
        )
        text = " ".join([*words, degrees, *["(head hidden?)"] * bird.head_hidden])
        captions.append((row == highlighted, text, (bird.left + bird.right) / 2 * zoom, bird.top * zoom, rgb))
    picture = Image.fromarray(canvas)
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(20 if len(birds) <= 30 else 11)
    small_font = ImageFont.load_default(15)
    for region in regions.to_dict("records"):
        box = np.multiply([region[side] for side in ("left", "top", "right", "bottom")], zoom)
        box += np.array([-2, -2, 2, 2])
        draw.rectangle(box.tolist(), outline=REGION, width=2)
        # The built-in font has only Latin letters.
        if region["name"].isascii():
            corner = box[2] + 6, box[1]
            plate = np.add(draw.textbbox(corner, region["name"], small_font), (-2, -2, 2, 2))
            draw.rectangle(plate.tolist(), fill=REGION)
            draw.text(corner, region["name"], "black", small_font)
    for _, text, middle, top, rgb in sorted(captions):
        width = draw.textlength(text, font)
        place = float(np.clip(middle - width / 2, 3, size[0] - width - 3)), max(top - 26, 0)
        draw.rectangle(np.add(draw.textbbox(place, text, font), (-3, -3, 3, 3)).tolist(), fill=rgb)
        draw.text(place, text, "black", font)
    # Last, so that no label hides a number.
    for number, place in enumerate(middles, 1):
        plate = np.add(draw.textbbox(place, str(number), font, "mm"), (-4, -3, 4, 3))
        draw.rounded_rectangle(plate.tolist(), 5, "black", "white")
        draw.text(place, str(number), "white", font, "mm")
    return np.array(picture)


def _middle(inside: np.ndarray, otherwise: tuple[float, float]) -> tuple[float, float]:
    """The point that lies deepest in a mask. The centre of its box may lie on another bird."""
    left, top, width, height = cv2.boundingRect(inside)
    if not width:
        return otherwise
    depths = cv2.distanceTransform(np.pad(inside[top : top + height, left : left + width], 1), cv2.DIST_L2, 3)
    x, y = cv2.minMaxLoc(depths)[3]
    return left + x - 1, top + y - 1


def plot_timeline(line: Timeline, stem: Path) -> Path:
    """The hottest regions as read; the extreme birds against their mates; and the cage against its curve."""
    curve = line.curve if line.curve and line.curve.judged else None
    readings = line.readings
    panels = 1 + line.birds_judged + bool(curve)
    axis = _TimeAxis(line)
    with saved_figure(*for_print(stem), height=0.3 + 1.45 * panels) as figure:
        first, *rest = figure.subplots(panels, sharex=True, squeeze=False)[:, 0]
        lone = readings[~readings.group & ~readings.head_hidden]
        frames = readings.drop_duplicates("frame")
        axis.plot(first, lone.set_index("t").hottest_c, "median", color=_PLAIN, label="Hottest region")
        axis.plot(first, frames.set_index("t").background_c, "median", color=_FAINT, label="Background")
        first.set_ylabel("°C, estimated" if (frames.method == "estimated").any() else "Raw reading (°C)")
        for result in line.rule_results[2:]:
            first.axhline(
                result.limit_c, color=_WARM if result.kind == "hottest_above" else _COLD, linestyle=":"
            )
        kinds: dict[Axes, tuple[str, ...]] = {first: ("hottest",)}
        if line.birds_judged:
            kinds[mates := rest.pop(0)] = ("bird", "group")
            warm, cold = line.rule_results[:2]
            for result, extreme, line_colour, name in (
                (warm, "max", _WARM, "Warmest"),
                (cold, "min", _COLD, "Coldest"),
            ):
                if result.smooth.notna().any():
                    axis.plot(mates, result.smooth, extreme, color=line_colour, label=f"{name} bird")
                    mates.axhline(result.limit_c, color=line_colour, linestyle=":", linewidth=1)
            mates.plot([], [], color=_FAINT, linestyle=":", label="Limit")
            mates.set_ylabel("Bird minus cage median (°C)")
        if curve:
            kinds[cage := rest.pop(0)] = ("cage",)
            times = np.linspace(readings.t.iloc[0], readings.t.iloc[-1], 2 * _MAX_POINTS)
            low, high = (curve.expected(times) + side * curve.limit_c for side in (-1, 1))
            cage.fill_between(
                axis.of(times), low, high, color=colour(2), alpha=0.2, linewidth=0, label="Normal"
            )
            axis.plot(cage, curve.level, "median", color=_PLAIN, label="Cage")
            baseline = axis.of(np.clip(curve.baseline_s, times[0], times[-1]))
            cage.axvspan(*baseline, color=_FAINT, alpha=0.15, linewidth=0, label="Baseline")
            cage.set_ylabel("Above background (°C)" if curve.against_background else "Hottest region (°C)")
        for axes, kind in kinds.items():
            alerts = [one for one in line.episodes if one.is_alert and one.kind.startswith(kind)]
            for number, alert in enumerate(alerts):
                span = axis.of(np.array([alert.start_s, alert.end_s]))
                axes.axvspan(
                    *span, color=colour(4), alpha=0.3, linewidth=1, label=None if number else "Alert"
                )
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        axis.label(figure.axes[-1])
    return stem.with_suffix(".png")


class _TimeAxis:
    def __init__(self, line: Timeline) -> None:
        self.name = line.name
        self.first_s = line.readings.t.iloc[0]
        self.length_s = np.ptp(line.readings.t.to_numpy())
        units = (("Days", DAY_S), ("Hours", 3600), ("Minutes", 60), ("Seconds", 1))
        self.unit, self.unit_s = next((unit for unit in units if self.length_s >= 3 * unit[1]), units[-1])

    def of(self, seconds: np.ndarray) -> np.ndarray:
        return seconds / self.unit_s if self.name else (seconds * 1000).astype("datetime64[ms]")

    def plot(self, axes: Axes, series: pd.Series, summary: str, **style: object) -> None:
        """Thinned to what a page can show, with a break wherever nothing was observed."""
        series = series.dropna()
        if series.empty:
            return
        step_s = (
            min(STEP_S, self.length_s / 20)
            if self.length_s < _MAX_POINTS * STEP_S
            else self.length_s / _MAX_POINTS
        )
        steps = (
            series.rename("value")
            .rename_axis("t")
            .reset_index()
            .groupby((series.index - self.first_s) // step_s)
        )
        times = steps.t.mean().to_numpy()
        values = steps.value.agg(summary).to_numpy()
        gaps = np.flatnonzero(np.diff(times) > 5 * np.median(np.diff(times)) if len(times) > 1 else []) + 1
        times = np.insert(times, gaps, times[gaps])
        values = np.insert(values, gaps, np.nan)
        marker = "." if len(times) < 60 or len(gaps) > len(times) / 10 else ""
        axes.plot(self.of(times), values, linewidth=1, marker=marker, markersize=3, **style)  # type: ignore[arg-type]

    def label(self, axes: Axes) -> None:
        if self.name:
            axes.set_xlabel(f"{self.unit} from the start")
        else:
            axes.xaxis.set_major_locator(locator := AutoDateLocator())
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
