"""The trainings behind a paper's tables: what each costs, how far it has got, and which cannot start."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
import psutil

from mmhen.engine.config import fit_to_data, load_config
from mmhen.engine.cost import Cost, available_memory, estimate_cost
from mmhen.engine.device import choose_device
from mmhen.errors import Code, InputError, Problem, option_name
from mmhen.io.digest import digest_of, file_digest
from mmhen.io.files import read_record
from mmhen.io.labels.dataset import read_dataset
from mmhen.jobs.run import Run, is_run
from mmhen.models.weights.source import NoWeightsError, resolve_weights
from mmhen.progress import with_progress
from mmhen.structures import LabelSet

VERSION = 1
State = Literal["to do", "interrupted", "done", "stale"]


class _Stamp(msgspec.Struct):
    """The settings that a run was trained with. `data`, `config` and `weights` are digests."""

    version: int
    data: str
    epochs: float | None
    config: str
    weights: str | None
    amp: bool


@dataclass(frozen=True)
class TrainingSettings:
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
    """One config at one seed. A config that is in several tables is trained once."""

    config: Path
    seed: int
    run: Run
    weights: str | None
    content: dict[str, Any] = field(default_factory=dict)
    """The config as plain data, with `cfg_options` applied."""
    cfg_options: Mapping[str, Any] = field(default_factory=dict)
    stamp: dict[str, Any] = field(default_factory=dict)
    """The settings that determine the result. They are saved beside the run."""
    state: State = "to do"
    stale_because: str = ""
    stale_option: str | None = None
    cost: Cost | None = None
    substitute: bool = False
    """Its own weights could not be fetched, and the nearest could."""
    problem: Problem | None = None
    refused: bool = False
    """The problem is a lack of memory or weights, so training never began."""

    @property
    def stamp_file(self) -> Path:
        return self.run.folder.with_suffix(".json")

    def refresh_state(self, may_substitute: bool) -> None:
        """Read the state from the run folder, as it is now."""
        finished = is_run(self.run.folder) and self.run.info["status"] == "finished"
        if not (finished or (is_run(self.run.folder) and self.run.last.exists())):
            self.state = "to do"
            self.stale_because = ""
            self.stale_option = None
            return
        self.stale_because, self.stale_option = _find_difference(self, may_substitute)
        self.state = "stale" if self.stale_because else "done" if finished else "interrupted"


def plan_jobs(
    configs: Sequence[Path], default: Path, seeds: int, weights: Mapping[str, str], settings: TrainingSettings
) -> list[TrainingJob]:
    """The jobs with their states, and their costs on this machine. Nothing is downloaded or written."""
    memory = memory_limit(settings)
    labels = read_dataset(settings.data)
    shared = {"version": VERSION, "data": _data_digest(settings.data, labels), "epochs": settings.epochs}
    default_content = load_config(default).to_dict() if settings.cfg_options else {}
    planned = []
    for path in with_progress(configs, "Planning"):
        runs = [Run(settings.out / "runs" / path.stem / f"seed{seed}") for seed in range(seeds)]
        given = weights.get(path.stem)
        jobs = [TrainingJob(path, seed, run, given) for seed, run in enumerate(runs)]
        try:
            config = load_config(path)
            unchanged = config.to_dict()
            # An option for the RoI head is not applied to YOLACT, which has none.
            options = {
                key: value
                for key, value in settings.cfg_options.items()
                if _has_section(unchanged, key) or not _has_section(default_content, key)
            }
            config.merge_from_dict(options)
            content = config.to_dict()
            digest = digest_of(repr(content), 64)
            stamp = shared | {"config": digest, "weights": _weights_digest(given), "amp": settings.amp}
            for job in jobs:
                job.content = content
                job.cfg_options = options
                job.stamp = stamp
                job.refresh_state(settings.substitute_weights)
            if any(job.state != "done" for job in jobs):
                # Blocks that other weights don't cover will train, frozen or not.
                train_all = settings.substitute_weights or given is not None
                fitted = fit_to_data(config, settings.data, settings.epochs, labels)
                cost = estimate_cost(fitted, settings.device, train_all)
                for job in jobs:
                    job.cost = cost
                    check_memory(job, memory)
        except Exception as error:  # A config is a program, and one bad row must not stop the others.
            for job in jobs:
                job.problem = to_problem(error) if job.state != "done" else None
        planned += jobs
    # Every row gets its first seed before any gets its second.
    return sorted(planned, key=lambda job: job.seed)


def memory_limit(settings: TrainingSettings) -> float:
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


def check_memory(job: TrainingJob, memory_bytes: float) -> None:
    """Mark the job as refused if it needs more memory than this."""
    if job.state != "done" and job.cost and job.cost.memory_bytes > memory_bytes:
        job.refused = True
        job.problem = Problem(
            f"It needs about {job.cost.memory_bytes / 2**30:.1f} GB of memory, but its machine has only "
            f"{memory_bytes / 2**30:.1f} GB. Use a larger machine, or pass {option_name('max_memory_gb')} "
            "if more memory is available.",
            code="too_large",
        )


def check_not_stale(jobs: Sequence[TrainingJob], overwrite: bool) -> None:
    """Refuse runs that were trained with other settings, unless they may be trained again."""
    if overwrite or not (stale := [job for job in jobs if job.state == "stale"]):
        return
    remedy = (
        f"Repeat the first command, choose another {option_name('out')}, "
        f"or pass {option_name('overwrite', True)} to train it again."
    )
    problems = []
    for job in stale:
        code: Code = "other_inputs" if job.stale_option == "data" else "other_settings"
        cause = f"{job.stale_because}. {remedy}"
        problems.append(Problem(cause, code=code, path=job.run.folder, option=job.stale_option))
    raise InputError(*problems)


def fetch_weights(jobs: Sequence[TrainingJob], settings: TrainingSettings) -> None:
    """Download all starting weights before the first row trains, so that missing ones are known at once."""
    fetched: dict[str, tuple[bool, Problem | None]] = {}
    for job in jobs:
        if job.problem or job.state in ("done", "interrupted"):
            continue
        backbone = job.content["model"]["backbone"]
        # Rows with the same weights wait only once for a host that is down.
        key = repr(
            [
                job.weights,
                job.content.get("load_from"),
                *map(backbone.get, ("init_cfg", "depth", "model_name")),
            ]
        )
        if key not in fetched:
            fetched[key] = _fetch(job, settings.substitute_weights)
        job.substitute, job.problem = fetched[key]
        job.refused = bool(job.problem)


def _fetch(job: TrainingJob, may_substitute: bool) -> tuple[bool, Problem | None]:
    """Whether the weights were substituted, and the problem if there are none."""
    try:
        return resolve_weights(job.content, job.weights, may_substitute).substituted, None
    except NoWeightsError as error:
        nearest = (
            ""
            if may_substitute
            else f"{option_name('substitute_weights', True)} to use the most similar weights, or "
        )
        cause = f"{error.cause} Pass {nearest}{option_name('weights', 'CONFIG=FILE')}."
        return False, Problem(cause, code="unavailable")
    except InputError as error:
        return False, to_problem(error)


def to_problem(error: Exception) -> Problem:
    """Any error as one short line for a table. It has the code and the place of the first problem."""
    if not isinstance(error, InputError):
        text = " ".join(str(error).split())[:300].rstrip(".")
        return Problem(f"{type(error).__name__}: {text}.", code="failed")
    more = len(error.problems) - 3
    line = " ".join(error.problems[:3]) + (f" There are {more} more problems." if more > 0 else "")
    return Problem.from_fields(error.problems[0].to_fields() | {"line": line})


def with_prefix(name: str, problem: Problem) -> Problem:
    """The same problem, whose line starts with the name of the configs or the table that it is about."""
    return Problem.from_fields(problem.to_fields() | {"line": f"{name}: {problem}", "where": name})


def _has_section(tree: Any, key: str) -> bool:
    """Whether a config has the section in which a dotted key would lie."""
    try:
        for step in key.split(".")[:-1]:
            tree = tree[int(step) if isinstance(tree, list) else step]
    except (LookupError, TypeError, ValueError):
        return False
    return isinstance(tree, dict | list)


def _find_difference(job: TrainingJob, may_substitute: bool) -> tuple[str, str | None]:
    """Why the job's run cannot be used, and the option that differs. The text is empty if it can be used."""
    if not job.stamp_file.is_file():
        return "was trained with unknown settings", None
    remedy = f"Delete it, or choose another {option_name('out')}."
    earlier = read_record(job.stamp_file, _Stamp, VERSION, remedy)
    differences = {
        "data": ("other data", "data"),
        "epochs": (f"other {option_name('epochs')}", "epochs"),
        "config": (f"another config or other {option_name('cfg_options')}", "cfg_options"),
        "weights": (f"other {option_name('weights')}", "weights"),
        "amp": (f"another {option_name('amp')}", "amp"),
    }
    for key, (difference, option) in differences.items():
        if getattr(earlier, key) != job.stamp[key]:
            return f"was trained with {difference}", option
    info = job.run.info
    if info["weights"]["substituted"] and not may_substitute:
        return f"was trained with {option_name('substitute_weights', True)}", "substitute_weights"
    if info["status"] == "finished" and not job.run.best.exists():
        return "no longer has its best.pth", None
    return "", None


def _weights_digest(weights: str | None) -> str | None:
    """The digest of a file or a run, or else the name of the weights."""
    if weights is None:
        return None
    path = Path(weights).expanduser()
    return file_digest(Run(path).best if is_run(path) else path) or weights


def _data_digest(folder: Path, labels: LabelSet) -> str:
    """A digest of the labels and the pixels. It stays the same when the data set is moved."""
    files = [*sorted(folder.glob("annotations/*.json")), *(image.path for image in labels.images)]
    return digest_of(" ".join(map(file_digest, files)), 64)
