"""The plot of a video's frame differences and of what was picked."""

from pathlib import Path

import matplotlib

from mmhen.prepare.keyframes import Picker
from mmhen.report.style import colour, saved_figure


def plot_differences(picker: Picker, title: str, path: Path) -> None:
    peaks, picks = picker.trace.peaks, picker.picks
    end_s = peaks[-1][1] if peaks else 0
    unit, seconds = ("h", 3600) if end_s > 3 * 3600 else ("min", 60) if end_s > 300 else ("s", 1)
    with saved_figure(path, height=2.8, width=6) as figure:
        # Fixed margins, for the screen: a figure for print takes as long as decoding ten seconds of video.
        matplotlib.rcParams["savefig.dpi"] = 160
        axes = figure.add_subplot()
        axes.set_position((0.09, 0.15, 0.89, 0.67))
        axes.plot(
            [time_s / seconds for _, time_s in peaks],
            [difference for difference, _ in peaks],
            color=colour(0),
            linewidth=0.7,
            label="each frame, from the frame before",
        )
        axes.plot(
            [pick.time_s / seconds for pick in picks],
            [pick.difference or 0 for pick in picks],
            "o",
            color=colour(1),
            markersize=3,
            clip_on=False,
            label=f"{len(picks)} picked, from the pick before",
        )
        if picker.threshold is not None:
            label = f"threshold {picker.threshold:.2f}"
            axes.axhline(picker.threshold, color="black", linestyle="--", linewidth=0.8, label=label)
        axes.set(xlabel=f"Time ({unit})", ylabel="Mean grey-level difference")
        axes.set_ylim(bottom=0)
        figure.suptitle(title)
        figure.legend(loc="upper center", bbox_to_anchor=(0.5, 0.93), ncols=3, fontsize=7)
