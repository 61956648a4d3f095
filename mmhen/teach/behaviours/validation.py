"""How well a classifier names clips that it has not learnt from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmhen.ethogram.features import STILL_GROUPS
from mmhen.ethogram.views import ALL_VIEWS, KEY_FRAME_VIEWS, UPRIGHT_VIEWS
from mmhen.progress import with_progress
from mmhen.teach.behaviours.fit import TrainingSet, assign_folds, fit_head

FOLDS = 10
_STRETCHES = 5
_RESAMPLES = 1000


@dataclass(frozen=True)
class Scores:
    labels: np.ndarray
    probabilities: np.ndarray
    """For each clip, from a classifier that learnt without its group."""
    groups: np.ndarray

    @property
    def confusion(self) -> np.ndarray:
        """A row for each true behaviour, and a column for each that was answered."""
        return confusion_matrix(self.labels, self.probabilities.argmax(axis=1), self.probabilities.shape[1])

    @property
    def macro_f1(self) -> float:
        return macro_f1(self.confusion)

    def interval(self) -> tuple[float, float]:
        """95%, of the macro F1, by resampling whole groups."""
        names, members = np.unique(self.groups, return_inverse=True)
        count = self.probabilities.shape[1]
        matrices = np.zeros((len(names), count, count))
        np.add.at(matrices, (members, self.labels, self.probabilities.argmax(axis=1)), 1)
        draws = np.random.default_rng(0).multinomial(len(names), [1 / len(names)] * len(names), _RESAMPLES)
        low, high = np.quantile(list(map(macro_f1, np.tensordot(draws, matrices, 1))), (0.025, 0.975))
        return float(low), float(high)


def confusion_matrix(truth: np.ndarray, answers: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(truth * count + answers, minlength=count**2).reshape(count, count)


def f1_scores(confusion: np.ndarray) -> np.ndarray:
    return 2 * np.diag(confusion) / (confusion.sum(axis=0) + confusion.sum(axis=1)).clip(1)


def macro_f1(confusion: np.ndarray) -> float:
    """The mean over the behaviours that occur."""
    return float(f1_scores(confusion)[confusion.sum(axis=1) > 0].mean())


def held_out_groups(recordings: Sequence[str], labels: np.ndarray) -> tuple[np.ndarray, bool]:
    """A group for each clip, and whether those are the recordings. The clips are in order of time.

    A behaviour that only one recording shows could never be found with that recording left out. If most
    are such, each behaviour's clips are cut into stretches instead.
    """
    _, groups = np.unique(recordings, return_inverse=True)
    spread = [len(np.unique(groups[labels == label])) > 1 for label in np.unique(labels)]
    if np.mean(spread) > 0.5:
        return groups, True
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        groups[own] = np.arange(len(own)) * _STRETCHES // len(own)
    return groups, False


def cross_validate(clips: TrainingSet, one_frame: bool = False) -> Scores:
    """Every choice that the fit makes is made anew in each fold. `one_frame` leaves out all motion."""
    upright = KEY_FRAME_VIEWS if one_frame else UPRIGHT_VIEWS
    if one_frame:
        clips = clips.of_views([*range(upright), *range(UPRIGHT_VIEWS, ALL_VIEWS)])
    folds = assign_folds(clips.groups, clips.labels, FOLDS)
    probabilities = np.zeros((len(clips), clips.behaviours))
    for fold in with_progress(np.unique(folds), "Checking one frame" if one_frame else "Cross-validating"):
        taught = clips.of_clips(folds != fold)
        head = fit_head(taught, STILL_GROUPS, upright) if one_frame else fit_head(taught)
        held = clips.of_clips(folds == fold).of_views(range(upright))
        logits, _ = head.logits(held.features)
        probabilities[folds == fold] = head.probabilities(logits.mean(axis=1), held.nearness)
    return Scores(clips.labels, probabilities, clips.groups)
