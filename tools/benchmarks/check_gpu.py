"""Checks a GPU on simulated cages, offline. It prints a table, and exits with 1 if a check fails.

python tools/benchmarks/check_gpu.py
python tools/benchmarks/check_gpu.py --device cpu --small
"""

import argparse
import math
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.optim import AmpOptimWrapper

from mmhen.cli.console import print_table
from mmhen.engine.detector import GPU_BATCH, TorchDetector, load_detector
from mmhen.engine.device import choose_device, describe_device
from mmhen.errors import InputError
from mmhen.imaging.overlap import mask_iou
from mmhen.io.image import read_image
from mmhen.io.labels.dataset import read_dataset
from mmhen.structures import Instances
from mmhen.workflows.simulate import simulate_cages
from mmhen.workflows.test import test
from mmhen.workflows.train import train

DEFAULT = "lite"
PAPER = "acfpn_cbam_r101"
MIN_SCORE = 0.001
MIN_IOU = 0.9
MAX_SCORE_CHANGE = 0.05
MIN_AGREEMENT = 0.95


class Size(NamedTuple):
    frames: tuple[int, int, int]
    pixels: tuple[int, int]
    timed_frames: int
    max_loss_share: float
    """The loss of the last quarter of the steps, as a share of the first quarter's."""
    min_mask_ap: float
    """Of the default model. The paper's model learns too little in its few steps."""
    training: dict[str, dict[str, Any]]
    """The arguments of `train`, by config. Each run validates halfway."""


def _steps(count: int) -> dict[str, Any]:
    return {"train_cfg.max_iters": count, "train_cfg.val_interval": count // 2}


FULL = Size(
    frames=(24, 4, 8),
    pixels=(384, 512),
    timed_frames=128,
    max_loss_share=0.9,
    min_mask_ap=0.05,
    training={DEFAULT: {"cfg_options": _steps(500)}, PAPER: {"epochs": 2, "cfg_options": {}}},
)
_NARROW_PAPER = {
    "model.backbone.base_channels": 8,
    "model.backbone.stem_channels": 8,
    "model.neck.in_channels": [32, 64, 128, 256],
    "model.roi_head.bbox_head.fc_out_channels": 8,
    "model.roi_head.mask_head.num_convs": 0,
    "model.train_cfg.rcnn.sampler.num": 4,
    "model.test_cfg.rpn.max_per_img": 4,
    "train_dataloader.batch_size": 2,
    "train_dataloader.dataset.times": 2,
    "train_dataloader.dataset.dataset.pipeline.1.scale": (64, 64),
    "val_dataloader.dataset.pipeline.1.scale": (64, 64),
    "test_dataloader.dataset.pipeline.1.scale": (64, 64),
}
SMALL = Size(
    frames=(4, 1, 2),
    pixels=(96, 128),
    timed_frames=4,
    # So few steps show that training runs, and not that it learns.
    max_loss_share=math.inf,
    min_mask_ap=0,
    training={
        DEFAULT: {"cfg_options": _steps(20) | {"model.test_cfg.rpn.max_per_img": 20}},
        PAPER: {"epochs": 2, "cfg_options": _NARROW_PAPER},
    },
)


class Check(NamedTuple):
    name: str
    passed: bool | None
    """None for a figure that is only measured, and for a check that this device cannot make."""
    figures: str


@dataclass
class Log:
    """What one call of `train` did."""

    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    work_s: list[float] = field(default_factory=list)
    wait_s: list[float] = field(default_factory=list)
    used_amp: bool = False
    weight_sums: list[float] = field(default_factory=list)
    """Before the first step, and after the last."""


class _StoppedError(Exception):
    pass


@HOOKS.register_module(force=True)
class CheckGpuHook(Hook):
    """Times each step, and stops a new run after its first validation."""

    priority = "LOWEST"
    log = Log()

    def before_train(self, runner: Any) -> None:
        CheckGpuHook.log = Log(used_amp=isinstance(runner.optim_wrapper, AmpOptimWrapper))
        self._add_weight_sum(runner)
        self._stops = runner.iter == 0
        self._clock = time.perf_counter()

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        if self._stops and runner.iter == runner.val_interval:
            self._add_weight_sum(runner)
            raise _StoppedError
        self.log.wait_s.append(self._lap())

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        # Reading the loss waits for the GPU to finish the step.
        self.log.losses.append(outputs["loss"].item())
        self.log.steps.append(runner.iter)
        self.log.work_s.append(self._lap())

    def after_train(self, runner: Any) -> None:
        self._add_weight_sum(runner)

    def _add_weight_sum(self, runner: Any) -> None:
        weights = (weight.detach().cpu().double() for weight in runner.model.parameters())
        self.log.weight_sums.append(sum(weight.abs().sum().item() for weight in weights))

    def _lap(self) -> float:
        began = self._clock
        self._clock = time.perf_counter()
        return self._clock - began


def judge_training(first: Log, resumed: Log, amp: bool, size: Size) -> Iterator[Check]:
    losses = first.losses + resumed.losses
    quarter = max(1, len(losses) // 4)
    early = np.mean(losses[:quarter])
    late = np.mean(losses[-quarter:])
    # Mixed precision skips a step whose gradients overflow, and may skip them all.
    has_changed = first.weight_sums[0] != resumed.weight_sums[-1]
    learns = bool(has_changed and np.isfinite(losses).all() and late < size.max_loss_share * early)
    yield Check("trains", learns, f"loss {early:.2f} to {late:.2f} in {len(losses)} steps")
    if amp:
        yield Check("uses mixed precision", first.used_amp and resumed.used_amp, "")
    is_unbroken = bool(resumed.steps) and first.steps + resumed.steps == list(range(len(losses)))
    keeps_weights = math.isclose(first.weight_sums[-1], resumed.weight_sums[0], rel_tol=1e-12)
    yield Check("resumes", is_unbroken and keeps_weights, f"after step {len(first.steps)}")
    # The first steps of a call start the loader's workers and choose the GPU's kernels.
    work_s = sum(sum(log.work_s[len(log.steps) // 4 :]) for log in (first, resumed))
    wait_s = sum(sum(log.wait_s[len(log.steps) // 4 :]) for log in (first, resumed))
    timed = sum(len(log.steps[len(log.steps) // 4 :]) for log in (first, resumed))
    seconds = work_s + wait_s
    yield Check(
        "training speed", None, f"{timed / seconds:.1f} steps/s, {wait_s / seconds:.0%} waiting for data"
    )


def check_training(config: str, amp: bool, data: Path, run: Path, device: str, size: Size) -> Iterator[Check]:
    if amp and not device.startswith("cuda"):
        yield Check("trains", None, "not run, since it needs CUDA")
        return
    arguments = dict(size.training[config])
    arguments["cfg_options"] = arguments["cfg_options"] | {"custom_hooks": [{"type": "CheckGpuHook"}]}
    start = partial(train, config, data, run, weights="none", amp=amp, device=device, **arguments)
    with suppress(_StoppedError):
        start()
    first = CheckGpuHook.log
    CheckGpuHook.log = Log()
    start(resume=True)
    yield from judge_training(first, CheckGpuHook.log, amp, size)
    mask_ap = test(run, data, device=device).estimate("segm_AP").value
    least = size.min_mask_ap if config == DEFAULT else 0
    yield Check("tests", mask_ap is not None and mask_ap >= least, f"mask AP {mask_ap:.3f}, needs {least}")


def judge_agreement(expected: Sequence[Instances], found: Sequence[Instances], threshold: float) -> Check:
    """Each bird that reaches `threshold` on one side needs a twin on the other, which may lie below it."""
    has_twin: list[bool] = []
    for one, other in [*zip(expected, found, strict=True), *zip(found, expected, strict=True)]:
        twins = (
            (mask_iou(one.masks, other.masks) >= MIN_IOU)
            & (one.labels[:, None] == other.labels)
            & (np.abs(one.scores[:, None] - other.scores) <= MAX_SCORE_CHANGE)
        )
        has_twin += twins.any(axis=1)[one.scores >= threshold].tolist()
    name = "batched half precision agrees with the CPU"
    if not has_twin:
        return Check(name, False, "there is no bird to compare")
    share = float(np.mean(has_twin))
    return Check(name, share >= MIN_AGREEMENT, f"{share:.0%} of {len(has_twin)} birds have a twin")


def check_agreement(on_cpu: TorchDetector, detector: TorchDetector, frames: Sequence[np.ndarray]) -> Check:
    # A model of a few steps may have no bird above its threshold. Its best guesses are compared then.
    best = max(on_cpu.detect(frame, MIN_SCORE).scores.max(initial=MIN_SCORE) for frame in frames)
    threshold = float(min(on_cpu.threshold, 0.9 * best))
    expected = [on_cpu.detect(frame, threshold / 2) for frame in frames]
    with ThreadPoolExecutor(detector.workers) as pool:
        found = list(pool.map(partial(detector.detect, min_score=threshold / 2), frames))
    return judge_agreement(expected, found, threshold)


def check_prediction(config: str, data: Path, run: Path, device: str, size: Size) -> Iterator[Check]:
    frames = [read_image(image.path) for image in read_dataset(data).of_split("test").images]
    detector = load_detector(run, device, parallel=True)
    if detector.workers == 1:
        # Only CUDA gets batches in half precision by itself.
        detector = TorchDetector(detector.card, detector.model, GPU_BATCH, half=True)
    if config == DEFAULT:
        yield check_agreement(load_detector(run, "cpu"), detector, frames)
    with ThreadPoolExecutor(detector.workers) as pool:
        list(pool.map(detector.detect, frames))
        began = time.perf_counter()
        list(pool.map(detector.detect, (frames[index % len(frames)] for index in range(size.timed_frames))))
        seconds = time.perf_counter() - began
    yield Check("prediction speed", None, f"{size.timed_frames / seconds:.1f} frames/s")


def _guarded(name: str, checks: Callable[[], Iterator[Check]]) -> Iterator[Check]:
    """One failure must not hide the results of the other checks."""
    try:
        yield from checks()
    except Exception as error:
        traceback.print_exc()
        yield Check(name, False, f"{type(error).__name__}: {error}".splitlines()[0][:100])


def run_checks(folder: Path, device: str, size: Size) -> Iterator[tuple[str, Check]]:
    data = simulate_cages(folder / "data", size.frames, size.pixels)
    run = folder / "run"
    for config in size.training:
        for amp in False, True:
            checks = list(_guarded("runs", partial(check_training, config, amp, data, run, device, size)))
            if not amp:
                checks += _guarded("predicts", partial(check_prediction, config, data, run, device, size))
            yield from ((config + " --amp" * amp, check) for check in checks)
            # The checkpoints of the paper's model are large.
            shutil.rmtree(run, ignore_errors=True)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N, mps or cpu. The default is cuda.")
    parser.add_argument("--small", action="store_true", help="Tiny images and few steps, for a CPU.")
    options = parser.parse_args(arguments)
    began = time.monotonic()
    try:
        choose_device(options.device)
    except InputError as error:
        print(error, file=sys.stderr)
        return 1
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        results = list(run_checks(Path(folder), options.device, SMALL if options.small else FULL))
    words = {True: "passed", False: "FAILED", None: ""}
    rows = [(model, check.name, words[check.passed], check.figures) for model, check in results]
    print_table(("Model", "Check", "Result", "Figures"), rows)
    seconds = time.monotonic() - began
    print(f"{describe_device(options.device)}, torch {torch.__version__}, simulated cages, {seconds:.0f} s.")
    return int(any(check.passed is False for _, check in results))


if __name__ == "__main__":
    sys.exit(main())
