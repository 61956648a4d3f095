"""The steps of a reproduction: check the inputs, plan, train, score and write."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mmhen.engine.config import DEFAULT_CONFIG, data_folder, load_config
from mmhen.errors import InputError, Problem, option_name
from mmhen.evaluation.report.scores import flock_size_note
from mmhen.evaluation.scorer import check_flock_size
from mmhen.evaluation.seen import check_splits_apart
from mmhen.evaluation.truth import notes_on_cages, read_truth
from mmhen.io.labels.dataset import is_dataset, read_split
from mmhen.io.results import read_results
from mmhen.jobs.cluster import check_scheduler, map_jobs, run_on_worker
from mmhen.progress import format_duration, notice
from mmhen.structures import LabelSet
from mmhen.workflows.reproduce.folder import REPRODUCTION, begin_folder, check_folder, open_folder
from mmhen.workflows.reproduce.jobs import run_job
from mmhen.workflows.reproduce.options import ReproduceOptions
from mmhen.workflows.reproduce.paper import Paper, PaperTable
from mmhen.workflows.reproduce.plan import (
    TrainingJob,
    TrainingSettings,
    check_not_stale,
    fetch_weights,
    plan_jobs,
    to_problem,
    with_prefix,
)
from mmhen.workflows.reproduce.report import write_reproduction
from mmhen.workflows.reproduce.result import Reproduction
from mmhen.workflows.reproduce.tables import gather_rows, notes_on_rows, score_table


def run_reproduction(paper: Paper, tables: Sequence[PaperTable], options: ReproduceOptions) -> Reproduction:
    configs = list(dict.fromkeys(row.config for table in tables for row in table.rows if row.config))
    default = paper.default_config or DEFAULT_CONFIG
    data = Path(options.data) if options.data else data_folder(load_config(default, options.cfg_options))
    out = Path(options.out or Path("work_dirs") / paper.name)
    check_folder(out, paper.title)
    # Training needs a prepared data set, so `read_split` refuses plain labels.
    truth = read_truth(data, "test") if is_dataset(data) else read_split(data, "test")
    check_flock_size(truth, options.birds)
    names = Path(options.names) if options.names else None
    exported = _check_results(options.results or {}, paper, truth, names)
    weights = _weights_by_config(options.weights or {}, paper)
    settings = TrainingSettings(
        data=data,
        out=out,
        epochs=options.epochs,
        cfg_options=options.cfg_options or {},
        substitute_weights=options.substitute_weights,
        amp=options.amp,
        device=options.device,
        max_memory_gb=options.max_memory_gb,
        overwrite=options.overwrite,
        scheduler=options.scheduler,
    )
    check_scheduler(options.scheduler)
    plan = partial(plan_jobs, configs, default, options.seeds, weights, settings)
    jobs = run_on_worker(plan, options.scheduler, data, "Planning")
    if options.dry_run:
        return Reproduction(out, jobs, problems=_job_problems(jobs))
    check_not_stale(jobs, options.overwrite)
    check_splits_apart(truth, data)
    fetch_weights(jobs, settings)
    if jobs and all(job.problem for job in jobs):
        raise InputError(*_job_problems(jobs))

    begin_folder(out, paper.title)
    _run_all(jobs, settings)
    problems = _job_problems(jobs)
    results = {}
    for table in tables:
        result, failures = score_table(paper, table, gather_rows(table, jobs, exported), settings, options)
        results[table.id] = replace(result, notes=list(notes_on_rows(table, jobs, settings)))
        problems += failures
    caveats = list(_caveats(settings, truth, tables, options.birds))
    with open_folder(out, REPRODUCTION) as folder, folder.updating() as new:
        write_reproduction(paper.title, list(results.values()), caveats, out, new)
    return Reproduction(out, jobs, results, caveats, problems)


def _weights_by_config(weights: Mapping[str, Path | str], paper: Paper) -> dict[str, str]:
    known = dict.fromkeys(row.config.stem for table in paper.tables for row in table.rows if row.config)
    if unknown := [name for name in weights if Path(name).stem not in known]:
        cause = f"is not a config of this paper. Choose from {', '.join(known)}."
        raise InputError(cause, code="unknown_name", option="weights", value=unknown[0])
    return {Path(name).stem: str(source) for name, source in weights.items()}


def _check_results(
    results: Mapping[str, Path | str], paper: Paper, truth: LabelSet, names: Path | None
) -> dict[str, Path]:
    """Results by their rows' labels. They are read now, rather than after days of training."""

    def normalized(label: str) -> str:
        return label.lower().replace(" ", "").replace("yolov", "yolo")

    known = {
        normalized(row.label): row.label for table in paper.tables for row in table.rows if not row.config
    }
    found: dict[str, Path] = {}
    problems: list[Problem] = []
    for name, path in results.items():
        try:
            if normalized(name) not in known:
                remedy = f"Choose from {', '.join(known.values())}" if known else "Use mmhen compare"
                cause = f"is not a row of this paper that takes results. {remedy}."
                raise InputError(cause, code="unknown_name", option="results", value=name)
            found[known[normalized(name)]] = Path(path).expanduser()
            read_results(Path(path).expanduser(), truth, names)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return found


def _run_all(jobs: list[TrainingJob], settings: TrainingSettings) -> None:
    """Run the jobs, and replace each in `jobs` by a copy with its new state."""
    for problem in _job_problems(jobs):
        notice(f"Left out: {problem}")
    possible = [job for job in jobs if not job.problem]
    if settings.scheduler:
        notice(f"The workers write each run's history.csv as they go, under {settings.out / 'runs'}.")
    work = partial(run_job, settings=settings)
    outcomes = map_jobs(work, possible, settings.scheduler, settings.out, lambda _: "Its run")
    for number, job in enumerate(possible, 1):
        action = {"done": "already trained", "interrupted": "resuming"}.get(job.state, "training")
        if job.state != "done" and not settings.scheduler:
            action += f", about {format_duration(Reproduction(settings.out, jobs).seconds_left)} left in all"
        notice(f"[{number}/{len(possible)}] {job.config.stem}, seed {job.seed}: {action}")
        _, outcome = next(outcomes)
        if isinstance(outcome, InputError):
            outcome = replace(job, problem=to_problem(outcome))
        jobs[jobs.index(job)] = outcome
        if outcome.problem:
            notice(f"{'Refused' if outcome.refused else 'Failed'}: {outcome.problem}")


def _job_problems(jobs: Sequence[TrainingJob]) -> list[Problem]:
    """Each problem once, with the names of all the configs that have it."""
    configs: dict[Problem, dict[str, None]] = {}
    for job in jobs:
        if job.problem:
            configs.setdefault(job.problem, {})[job.config.stem] = None
    return [with_prefix(", ".join(names), problem) for problem, names in configs.items()]


def _caveats(
    settings: TrainingSettings, labels: LabelSet, tables: Sequence[PaperTable], birds: int | None
) -> Iterator[str]:
    ours = "simulated data" if labels.info.get("simulated") else "the data"
    yield (
        f"The reported figures come from the paper's own data. Our figures come from {ours} in "
        f"{settings.data.resolve().name}, so compare the ranking of the rows, and not the absolute values."
    )
    yield from notes_on_cages(labels, settings.data, "test")
    changes = [f"{key}={value}" for key, value in settings.cfg_options.items()]
    if changes := ([option_name("epochs", settings.epochs)] if settings.epochs else []) + changes:
        yield f"These settings are not the paper's: {' '.join(changes)}"
    if birds is None and any("specificity" in table.columns for table in tables):
        yield flock_size_note()
