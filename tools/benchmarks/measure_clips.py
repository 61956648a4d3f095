"""A classifier's score on a folder of clips, with whole recordings left out, and by the number of clips.

    python tools/benchmarks/measure_clips.py rat_clips

The design was chosen without every third recording, in the order of their names. The score on those alone is
given too.
"""

import argparse
from pathlib import Path

import numpy as np

from mmhen.ethogram.views import UPRIGHT_VIEWS
from mmhen.teach.behaviours.clip_folders import folder_examples
from mmhen.teach.behaviours.fit import TrainingSet, assign_folds, fit_head
from mmhen.teach.behaviours.lesson import choose_examples, describe_all, training_set
from mmhen.teach.behaviours.validation import FOLDS, Scores, cross_validate, f1_scores


def score_with(clips: TrainingSet, most: int, rng: np.random.Generator) -> tuple[float, float]:
    """The macro F1 with at most so many clips of each behaviour, and how many one had on average."""
    folds = assign_folds(clips.groups, clips.labels, FOLDS)
    logits = np.zeros((len(clips), clips.behaviours))
    counts = []
    for fold in np.unique(folds):
        order = rng.permutation(np.flatnonzero(folds != fold))
        rows = np.concatenate(
            [order[clips.labels[order] == label][:most] for label in range(clips.behaviours)]
        )
        held = clips.of_clips(folds == fold).of_views(range(UPRIGHT_VIEWS))
        logits[folds == fold] = fit_head(clips.of_clips(rows)).logits(held.features)[0].mean(axis=1)
        counts.append(len(rows) / clips.behaviours)
    return Scores(clips.labels, logits, clips.groups).macro_f1, float(np.mean(counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--draws", type=int, default=2, help="of the clips, for each point of the curve")
    arguments = parser.parse_args()
    *_, described = describe_all(choose_examples(folder_examples(arguments.clips), (), {}), [])
    clips, behaviours, *_ = training_set(described)
    unseen = clips.groups % 3 == 1
    print(
        f"{len(clips)} clips of {len(set(clips.groups))} recordings. {unseen.sum()} were not used in design."
    )
    for name, one_frame in ("The whole clip", False), ("One frame", True):
        scores = cross_validate(clips, one_frame)
        rest = Scores(*(values[unseen] for values in vars(scores).values()))
        for part, own in ("all", scores), ("no part in the design", rest):
            print("{}, {}: {:.3f} ({:.2f} to {:.2f})".format(name, part, own.macro_f1, *own.interval()))
        print(dict(zip(behaviours, f1_scores(scores.confusion).round(2).tolist(), strict=True)))
    rng = np.random.default_rng(0)
    for most in 10, 20, 40, 100:
        draws = arguments.draws if most < np.bincount(clips.labels).max() else 1
        f1, count = np.mean([score_with(clips, most, rng) for _ in range(draws)], axis=0)
        print(f"At most {most} clips of each behaviour ({count:.0f} on average): {f1:.3f}")


if __name__ == "__main__":
    main()
