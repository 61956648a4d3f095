"""`mmhen reproduce`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from mmhen.engine.config import CONFIGS, DEFAULT_CONFIG, data_folder, load_config
from mmhen.errors import InputError
from mmhen.evaluation.scorer import check_settings
from mmhen.evaluation.scores import METRICS
from mmhen.io.files import write_json
from mmhen.io.partials import refuse_foreign_folder
from mmhen.io.results import read_results
from mmhen.jobs.cluster import check_scheduler, map_jobs, run_on_worker
from mmhen.progress import format_duration, notice
from mmhen.structures import LabelSet
from mmhen.workflows.reproduce.jobs import run_job
from mmhen.workflows.reproduce.paper import Paper, PaperTable, read_paper
from mmhen.workflows.reproduce.plan import (
    VERSION,
    Settings,
    TrainingJob,
    fetch_weights,
    plan_jobs,
    read_record,
    refuse_stale,
)
from mmhen.workflows.reproduce.report import TIME, TableResult, write_reproduction
from mmhen.workflows.reproduce.tables import gather_rows, notes_on, score_table
from mmhen.workflows.score import read_labelled_split

MARKER = "reproduction.json"


@dataclass(frozen=True)
class Reproduction:
    """After a dry run, `tables` is empty. `tables["4"].rows["With CBAM"].scores` are that row's scores."""

    out: Path
    jobs: Sequence[TrainingJob]
    tables: Mapping[str, TableResult] = field(default_factory=dict)
    caveats: Sequence[str] = ()
    problems: Sequence[str] = ()
    """A line for each thing that failed or was refused."""

    @property
    def pending(self) -> list[TrainingJob]:
        return [job for job in self.jobs if job.state != "done" and not job.problem]

    @property
    def seconds_left(self) -> float:
        return sum(job.cost.seconds for job in self.pending if job.cost)


def reproduce(
    paper: Path | str,
    data: Path | str | None = None,
    out: Path | str | None = None,
    *,
    tables: Sequence[str | int] = (),
    seeds: int = 1,
    epochs: float | None = None,
    dry_run: bool = False,
    substitute_weights: bool = False,
    weights: Mapping[str, str] | None = None,
    results: Mapping[str, Path | str] | None = None,
    names: Path | str | None = None,
    birds: int | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    amp: bool = False,
    device: str | None = None,
    max_memory_gb: float | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> Reproduction:
    """Train and test the rows of a paper's tables, and write ours beside the reported figures to `out`.

    `paper` is "caged_ir", "preening" or a paper.yml. `weights` gives configs other weights, by their names,
    and `results` gives the rows of other tools their exported results, by their labels. Calling it again
    goes on where it stopped. A row that fails stops nothing, so check `problems` in what is returned.
    `scheduler` is the address of a Dask cluster, whose workers then train the rows and seeds.
    """
    if seeds < 1 or not (epochs is None or 0 < epochs < math.inf):
        raise InputError("--seeds and --epochs must be more than 0.")
    study = _find_paper(Path(paper))
    chosen = study.chosen(list(map(str, tables)))
    configs = list(dict.fromkeys(row.config for table in chosen for row in table.rows if row.config))
    default = study.default_config or DEFAULT_CONFIG
    folder = Path(data) if data else data_folder(load_config(default, cfg_options))
    out = Path(out or Path("work_dirs") / study.name)
    refuse_foreign_folder(out, True, MARKER)
    # Both papers have a Table 3.
    if (earlier := read_record(out / MARKER).get("paper", study.title)) != study.title:
        raise InputError(f"{out}: holds the tables of another paper ({earlier}). Choose another --out.")
    truth = read_labelled_split(folder, "test")
    check_settings(truth, 0, birds)
    exported = _exported(results or {}, study, truth, Path(names) if names else None)
    settings = Settings(
        data=folder,
        out=out,
        epochs=epochs,
        cfg_options=cfg_options or {},
        substitute_weights=substitute_weights,
        amp=amp,
        device=device,
        max_memory_gb=max_memory_gb,
        overwrite=overwrite,
        scheduler=scheduler,
    )
    plan = partial(plan_jobs, configs, default, seeds, _weights_by_config(weights or {}, study), settings)
    check_scheduler(scheduler)
    jobs = run_on_worker(plan, scheduler, folder, "Planning")
    if dry_run:
        return Reproduction(out, jobs, problems=list(_problems(jobs)))
    refuse_stale(jobs, overwrite)
    fetch_weights(jobs, settings)
    if jobs and all(job.problem for job in jobs):
        raise InputError(*_problems(jobs))

    write_json(
        out / MARKER, {"format": "mmhen reproduction", "version": VERSION, "paper": study.title}, indent=2
    )
    _run_all(jobs, settings)
    problems, done = list(_problems(jobs)), {}
    for table in chosen:
        rows = gather_rows(table, jobs, exported)
        result, failures = score_table(study, table, rows, settings, birds, names)
        done[table.id] = replace(result, notes=list(notes_on(table, jobs, settings)))
        problems += failures
    caveats = list(_caveats(settings, truth, chosen, birds))
    write_reproduction(study.title, list(done.values()), caveats, out)
    return Reproduction(out, jobs, done, caveats, problems)


def _find_paper(name: Path) -> Paper:
    ours = {path.parent.name: path for path in sorted(CONFIGS.glob("*/paper.yml"))}
    path = ours.get(str(name)) or (name / "paper.yml" if name.is_dir() else name)
    if not path.is_file():
        raise InputError(f"{name}: is no paper. Choose {' or '.join(ours)}, or give a paper.yml.")
    paper = read_paper(path)
    if unknown := sorted({column for table in paper.tables for column in table.columns} - {*METRICS, TIME}):
        raise InputError(
            f"{path}: {', '.join(unknown)} is no metric. Choose from {', '.join(METRICS)}, {TIME}."
        )
    return paper


def _weights_by_config(weights: Mapping[str, str], paper: Paper) -> dict[str, str]:
    known = dict.fromkeys(row.config.stem for table in paper.tables for row in table.rows if row.config)
    if unknown := [name for name in weights if Path(name).stem not in known]:
        raise InputError(
            f"--weights {unknown[0]}: is no config of this paper. Choose from {', '.join(known)}."
        )
    return {Path(name).stem: source for name, source in weights.items()}


def _exported(
    results: Mapping[str, Path | str], paper: Paper, truth: LabelSet, names: Path | None
) -> dict[str, Path]:
    """Results by their rows' labels. They are read now, rather than after days of training."""

    def plain(label: str) -> str:
        return label.lower().replace(" ", "").replace("yolov", "yolo")

    known = {plain(row.label): row.label for table in paper.tables for row in table.rows if not row.config}
    found: dict[str, Path] = {}
    problems: list[str] = []
    for name, path in results.items():
        try:
            if plain(name) not in known:
                remedy = f"Choose from {', '.join(known.values())}" if known else "Use mmhen compare"
                raise InputError(f"--results {name}: is no row of this paper that takes results. {remedy}.")
            found[known[plain(name)]] = Path(path).expanduser()
            read_results(Path(path).expanduser(), truth, names)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return found


def _run_all(jobs: list[TrainingJob], settings: Settings) -> None:
    """Each of `jobs` is replaced by what became of it."""
    for problem in _problems(jobs):
        notice(f"Left out: {problem}")
    possible = [job for job in jobs if not job.problem]
    if settings.scheduler:
        notice(f"The workers write each run's history.csv as they go, under {settings.out / 'runs'}.")
    work = partial(run_job, settings=settings)
    outcomes = map_jobs(work, possible, settings.scheduler, settings.out, lambda _: "Its run")
    for place, job in enumerate(possible, 1):
        doing = {"done": "already trained", "interrupted": "resuming"}.get(job.state, "training")
        if job.state != "done" and not settings.scheduler:
            doing += f", about {format_duration(Reproduction(settings.out, jobs).seconds_left)} left in all"
        notice(f"[{place}/{len(possible)}] {job.config.stem}, seed {job.seed}: {doing}")
        _, outcome = next(outcomes)
        if isinstance(outcome, InputError):
            outcome = replace(job, problem=str(outcome))
        jobs[jobs.index(job)] = outcome
        if outcome.problem:
            notice(f"{'Refused' if outcome.refused else 'Failed'}: {outcome.problem}")


def _problems(jobs: Sequence[TrainingJob]) -> Iterator[str]:
    configs: dict[str, dict[str, None]] = {}
    for job in jobs:
        if job.problem:
            configs.setdefault(job.problem, {})[job.config.stem] = None
    return (f"{', '.join(names)}: {problem}" for problem, names in configs.items())


def _caveats(
    settings: Settings, labels: LabelSet, tables: Sequence[PaperTable], birds: int | None
) -> Iterator[str]:
    ours = "simulated data" if labels.info.get("simulated") else "the data"
    yield (
        f"Reported figures are the paper's, on its own data. Ours are on {ours} in "
        f"{settings.data.resolve().name}, so compare the order of the rows, and not the levels."
    )
    changes = [f"{key}={value}" for key, value in settings.cfg_options.items()]
    if changes := ([f"--epochs {settings.epochs:g}"] if settings.epochs else []) + changes:
        yield f"These settings are not the paper's: {' '.join(changes)}"
    if birds is None and any("specificity" in table.columns for table in tables):
        yield "For specificity and accuracy, give the flock size with --birds."
