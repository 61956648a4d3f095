"""The trainings behind a paper's tables: what each costs, how far it has got, and which cannot start."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import psutil

from mmhen.engine.config import fit_to_data, load_config
from mmhen.engine.cost import Cost, available_memory, estimate_cost
from mmhen.engine.device import choose_device
from mmhen.engine.weights.source import NoWeightsError, resolve_weights
from mmhen.errors import InputError
from mmhen.io.digest import file_digest
from mmhen.io.files import check_version, read_json
from mmhen.io.labels.dataset import read_dataset
from mmhen.jobs.run import Run, is_run
from mmhen.progress import with_progress
from mmhen.structures import LabelSet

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
    """What every row shares. `device` and the memory are those of the machine on which a row runs."""

    data: Path
    out: Path
    epochs: float | None
    cfg_options: Mapping[str, Any]
    substitute_weights: bool
    amp: bool
    device: str | None
    max_memory_gb: float | None
    overwrite: bool
    scheduler: str | None


@dataclass
class TrainingJob:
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
    substitute: bool = False
    """Its own weights could not be fetched, and the nearest could."""
    problem: str = ""
    refused: bool = False
    """The problem is a want of memory or weights, so training never began."""

    @property
    def stamp_file(self) -> Path:
        return self.run.folder.with_suffix(".json")

    def look(self, may_substitute: bool) -> None:
        """Take the state from the run folder, as it is now."""
        self.state, self.stale_because = _state_of(self, may_substitute)


def plan_jobs(
    configs: Sequence[Path], default: Path, seeds: int, weights: Mapping[str, str], settings: Settings
) -> list[TrainingJob]:
    """The jobs with their states, and their costs on this machine. Nothing is downloaded or written."""
    memory, labels = free_memory(settings), read_dataset(settings.data)
    shared = {"version": VERSION, "data": _data_digest(settings.data, labels), "epochs": settings.epochs}
    usual = load_config(default).to_dict() if settings.cfg_options else {}
    planned = []
    for path in with_progress(configs, "Planning"):
        runs = [Run(settings.out / "runs" / path.stem / f"seed{seed}") for seed in range(seeds)]
        given = weights.get(path.stem)
        jobs = [TrainingJob(path, seed, run, given) for seed, run in enumerate(runs)]
        try:
            config = load_config(path)
            own = config.to_dict()
            # An option for the RoI head passes over YOLACT, which has none.
            options = {
                key: value
                for key, value in settings.cfg_options.items()
                if _has_section(own, key) or not _has_section(usual, key)
            }
            config.merge_from_dict(options)
            content = config.to_dict()
            digest = hashlib.sha256(repr(content).encode()).hexdigest()
            stamp = shared | {"config": digest, "weights": _weights_digest(given), "amp": settings.amp}
            for job in jobs:
                job.content, job.cfg_options, job.stamp = content, options, stamp
                job.look(settings.substitute_weights)
            if any(job.state != "done" for job in jobs):
                # Blocks that other weights don't cover will train, frozen or not.
                train_all = settings.substitute_weights or given is not None
                fitted = fit_to_data(config, settings.data, settings.epochs, labels)
                cost = estimate_cost(fitted, settings.device, train_all)
                for job in jobs:
                    job.cost = cost
                    refuse_too_large(job, memory)
        except Exception as error:  # A config is a program, and one bad row must not stop the others.
            for job in jobs:
                job.problem = describe(error) if job.state != "done" else ""
        planned += jobs
    # Every row gets its first seed before any gets its second.
    return sorted(planned, key=lambda job: job.seed)


def free_memory(settings: Settings) -> float:
    """The bytes that a training may take in this process."""
    on_gpu = choose_device(settings.device).type == "cuda"
    if settings.max_memory_gb:
        return settings.max_memory_gb * 2**30
    if on_gpu:
        return available_memory(settings.device)
    allowed = None
    if settings.scheduler:
        from distributed import get_worker

        # Past its limit a worker is killed, however much its node has free.
        allowed = get_worker().memory_manager.memory_limit
    return min(psutil.virtual_memory().available + psutil.Process().memory_info().rss, allowed or math.inf)


def refuse_too_large(job: TrainingJob, memory_bytes: float) -> None:
    if job.state != "done" and job.cost and job.cost.memory_bytes > memory_bytes:
        job.refused = True
        job.problem = (
            f"It needs about {job.cost.memory_bytes / 2**30:.1f} GB of memory, and its machine gives "
            f"it {memory_bytes / 2**30:.1f}. Use a larger machine, or --max-memory if there is more."
        )


def refuse_stale(jobs: Sequence[TrainingJob], overwrite: bool) -> None:
    if not overwrite and (stale := [job for job in jobs if job.state == "stale"]):
        remedy = "Repeat the first command, choose another --out, or pass --overwrite to train it again."
        raise InputError(*(f"{job.run.folder}: {job.stale_because}. {remedy}" for job in stale))


def fetch_weights(jobs: Sequence[TrainingJob], settings: Settings) -> None:
    """Before the first row trains, so that nobody learns of missing weights days later."""
    fetched: dict[str, tuple[bool, str]] = {}
    for job in jobs:
        if job.problem or job.state in ("done", "interrupted"):
            continue
        config, backbone = job.content, job.content["model"]["backbone"]
        # Rows with the same weights wait for a host that is down only once.
        key = repr(
            [job.weights, config.get("load_from"), *map(backbone.get, ("init_cfg", "depth", "model_name"))]
        )
        if key not in fetched:
            try:
                fetched[key] = (
                    resolve_weights(config, job.weights, settings.substitute_weights).substituted,
                    "",
                )
            except NoWeightsError as error:
                other = "" if settings.substitute_weights else "--substitute-weights to take the nearest, or "
                fetched[key] = False, f"{error.cause} Pass {other}--weights CONFIG=FILE."
            except InputError as error:
                fetched[key] = False, describe(error)
        job.substitute, job.problem = fetched[key]
        job.refused = bool(job.problem)


def describe(error: Exception) -> str:
    if isinstance(error, InputError):
        more = len(error.problems) - 3
        return " ".join(error.problems[:3]) + (f" There are {more} more problems." if more > 0 else "")
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}."


def read_record(path: Path) -> dict[str, Any]:
    """A run's stamp, or the output folder's marker. Empty if there is none."""
    record = read_json(path) if path.is_file() else {"version": VERSION}
    if not isinstance(record, dict) or not isinstance(version := record.pop("version", None), int):
        raise InputError(f"{path}: is not as mmhen reproduce wrote it. Delete it, or choose another --out.")
    check_version(version, VERSION, path)
    return record


def _has_section(tree: Any, key: str) -> bool:
    """Whether a config has the section in which a dotted key would lie."""
    try:
        for step in key.split(".")[:-1]:
            tree = tree[int(step) if isinstance(tree, list) else step]
    except (LookupError, TypeError, ValueError):
        return False
    return isinstance(tree, dict | list)


def _state_of(job: TrainingJob, may_substitute: bool) -> tuple[State, str]:
    if not is_run(job.run.folder):
        return "to do", ""
    info = job.run.info
    finished = info["status"] == "finished"
    if not finished and not job.run.last.exists():
        return "to do", ""
    earlier = read_record(job.stamp_file)
    for key, difference in _DIFFERENCES.items():
        if earlier.get(key) != job.stamp[key]:
            return "stale", f"was trained with {difference if earlier else 'unknown settings'}"
    if info["weights"]["substituted"] and not may_substitute:
        return "stale", "was trained with --substitute-weights"
    if finished and not job.run.best.exists():
        return "stale", "has lost its best.pth"
    return "done" if finished else "interrupted", ""


def _weights_digest(weights: str | None) -> str | None:
    """A file goes by what it holds, and anything else by its name."""
    if weights is None:
        return None
    path = Path(weights).expanduser()
    return file_digest(Run(path).best if is_run(path) else path) or weights


def _data_digest(folder: Path, labels: LabelSet) -> str:
    """Of the labels and the pixels, and not of where they lie."""
    files = [*sorted(folder.glob("annotations/*.json")), *(image.path for image in labels.images)]
    return hashlib.sha256(" ".join(map(file_digest, files)).encode()).hexdigest()
