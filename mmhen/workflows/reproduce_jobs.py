"""The trainings behind a paper's tables: what each costs, how far it has got, and running it."""

import gc
import hashlib
import shutil
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from mmhen.engine.config import fit_to_data, load_config
from mmhen.engine.cost import Cost, estimate_cost
from mmhen.engine.weights_source import NoWeightsError, resolve_weights
from mmhen.errors import InputError
from mmhen.io.files import read_json, write_json, write_text
from mmhen.io.run import Run, is_run
from mmhen.structures import LabelSet
from mmhen.workflows.test import predict_split
from mmhen.workflows.train import train

VERSION = 1
State = Literal["to do", "interrupted", "done", "stale"]
_DIFFERENCES = {
    "data": "other data",
    "epochs": "other --epochs",
    "config": "another config or other --cfg-options",
    "weights": "other --weights",
    "amp": "another --amp",
}


@dataclass(frozen=True)
class Settings:
    """What every row shares."""

    data: Path
    epochs: float | None
    cfg_options: Mapping[str, Any]
    substitute_weights: bool
    amp: bool
    device: str | None


@dataclass
class Job:
    """One config at one seed. A config that stands in several tables is trained once."""

    config: Path
    seed: int
    run: Run
    weights: str | None
    content: dict[str, Any] = field(default_factory=dict)
    """The config as plain data, with `cfg_options` applied."""
    cfg_options: Mapping[str, Any] = field(default_factory=dict)
    stamp: dict[str, Any] = field(default_factory=dict)
    """All that decides the result. It is kept beside the run."""
    state: State = "to do"
    stale_because: str = ""
    cost: Cost | None = None
    problem: str = ""

    @property
    def stamp_file(self) -> Path:
        return self.run.folder.with_suffix(".json")


def plan_jobs(
    configs: Sequence[Path],
    default: Path,
    seeds: int,
    weights: Mapping[str, str],
    settings: Settings,
    labels: LabelSet,
    out: Path,
) -> Iterator[list[Job]]:
    """Each config's jobs, one a seed, with their states and costs. Nothing is downloaded or written."""
    shared = {"version": VERSION, "data": _data_digest(settings.data, labels), "epochs": settings.epochs}
    usual = load_config(default).to_dict() if settings.cfg_options else {}
    for path in configs:
        runs = [Run(out / "runs" / path.stem / f"seed{seed}") for seed in range(seeds)]
        jobs = [Job(path, seed, run, weights.get(path.stem)) for seed, run in enumerate(runs)]
        try:
            config = load_config(path)
            # An option for the RoI head passes over YOLACT, which has none.
            options = {
                key: value
                for key, value in settings.cfg_options.items()
                if _has_section(config, key) or not _has_section(usual, key)
            }
            config.merge_from_dict(options)
            content = config.to_dict()
            digest = hashlib.sha256(repr(content).encode()).hexdigest()
            for job in jobs:
                job.content, job.cfg_options = content, options
                job.stamp = shared | {"config": digest, "weights": job.weights, "amp": settings.amp}
                job.state, job.stale_because = _state_of(job, settings.substitute_weights)
            if any(job.state != "done" for job in jobs):
                # Blocks that other weights don't cover will train, frozen or not.
                train_all = settings.substitute_weights or path.stem in weights
                fitted = fit_to_data(config, settings.data, settings.epochs, labels)
                cost = estimate_cost(fitted, settings.device, train_all)
                for job in jobs:
                    job.cost = cost
        except Exception as error:  # A config is a program, and one bad row must not stop the others.
            for job in jobs:
                job.problem = describe(error) if job.state != "done" else ""
        yield jobs


def refuse_too_large(jobs: Sequence[Job], memory_bytes: float) -> None:
    for job in jobs:
        if job.state != "done" and job.cost and job.cost.memory_bytes > memory_bytes:
            job.problem = (
                f"It needs about {job.cost.memory_bytes / 2**30:.1f} GB of memory, and there are "
                f"{memory_bytes / 2**30:.1f}. Use a larger machine, or --max-memory if there is more."
            )


def fetch_weights(jobs: Sequence[Job], settings: Settings) -> None:
    """Before the first row trains, so that nobody learns of missing weights days later."""
    problems: dict[str, str] = {}
    for job in jobs:
        if job.problem or job.state in ("done", "interrupted"):
            continue
        config, backbone = job.content, job.content["model"]["backbone"]
        # Rows with the same weights wait for a host that is down only once.
        key = repr(
            [job.weights, config.get("load_from"), *map(backbone.get, ("init_cfg", "depth", "model_name"))]
        )
        if key not in problems:
            try:
                resolve_weights(config, job.weights, settings.substitute_weights)
                problems[key] = ""
            except NoWeightsError as error:
                other = "" if settings.substitute_weights else "--substitute-weights to take the nearest, or "
                problems[key] = f"{error.cause} Pass {other}--weights CONFIG=FILE."
            except InputError as error:
                problems[key] = describe(error)
        job.problem = problems[key]


def run_job(job: Job, settings: Settings) -> None:
    """Train or go on training, then predict the test split. A failure is kept in `job.problem`."""
    log = job.run.folder.with_suffix(".error.txt")
    try:
        log.unlink(missing_ok=True)
        if job.state in ("to do", "stale"):
            if is_run(job.run.folder):
                shutil.rmtree(job.run.folder)
            write_json(job.stamp_file, job.stamp, indent=2)
        if job.state != "done":
            train(
                job.config,
                settings.data,
                job.run.folder,
                weights=job.weights,
                substitute_weights=settings.substitute_weights,
                epochs=settings.epochs,
                seed=job.seed,
                resume=True,
                amp=settings.amp,
                cfg_options=job.cfg_options,
                device=settings.device,
            )
        predict_split(job.run.folder, settings.data, "test", settings.device)
        job.state = "done"
    except Exception as error:
        job.problem = describe(error)
        if not isinstance(error, InputError | OSError):
            write_text(log, traceback.format_exc())
            job.problem += f" The details are in {log.parent.name}/{log.name}, under runs."
    # A runner and its hooks refer to each other, and would hold on to the model.
    gc.collect()


def describe(error: Exception) -> str:
    if isinstance(error, InputError):
        more = len(error.problems) - 3
        return " ".join(error.problems[:3]) + (f" There are {more} more problems." if more > 0 else "")
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}."


def _has_section(tree: Any, key: str) -> bool:
    """Whether a config has the section in which a dotted key would lie."""
    try:
        for step in key.split(".")[:-1]:
            tree = tree[int(step) if isinstance(tree, list) else step]
    except (LookupError, TypeError, ValueError):
        return False
    return isinstance(tree, dict | list)


def _state_of(job: Job, may_substitute: bool) -> tuple[State, str]:
    if not is_run(job.run.folder):
        return "to do", ""
    info = job.run.info
    finished = info["status"] == "finished"
    if not finished and not job.run.last.exists():
        return "to do", ""
    earlier = read_json(job.stamp_file) if job.stamp_file.is_file() else {}
    for key, difference in _DIFFERENCES.items():
        if earlier.get(key) != job.stamp[key]:
            return "stale", f"was trained with {difference if earlier else 'unknown settings'}"
    if info["weights"]["substituted"] and not may_substitute:
        return "stale", "was trained with --substitute-weights"
    if finished and not job.run.best.exists():
        return "stale", "has lost its best.pth"
    return "done" if finished else "interrupted", ""


def _data_digest(folder: Path, labels: LabelSet) -> str:
    """Of the labels and the pixels, and not of where they lie."""
    digest = hashlib.sha256()
    for path in [*sorted(folder.glob("annotations/*.json")), *(image.path for image in labels.images)]:
        if path and path.is_file():
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
