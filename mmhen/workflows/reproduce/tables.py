"""One of a paper's tables, from the runs and results of its rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mmhen.engine.explain.figure import plot_explanations
from mmhen.jobs.cluster import run_on_worker
from mmhen.jobs.run import is_run
from mmhen.progress import notice
from mmhen.workflows.compare import compare
from mmhen.workflows.explain import explain
from mmhen.workflows.reproduce.paper import Paper, PaperTable
from mmhen.workflows.reproduce.plan import Settings, TrainingJob, describe
from mmhen.workflows.reproduce.report import RowResult, TableResult

# Figure 10 of the caged-chicken paper shows the rows of its ablation.
_WITH_GRAD_CAM = {("caged_ir", "4")}


def gather_rows(
    table: PaperTable, jobs: Sequence[TrainingJob], exported: Mapping[str, Path]
) -> dict[str, RowResult]:
    """What each row has to be scored from, or why it has nothing."""
    rows = {}
    for row in table.rows:
        done = [job for job in jobs if job.config == row.config and not job.problem]
        failed = [job for job in jobs if job.config == row.config and job.problem]
        problem = failed[0].problem if failed else ""
        if done:
            used = done[0].run.info["weights"]
            rows[row.label] = RowResult(
                [job.run.folder for job in done],
                weights=used["source"],
                substituted=used["substituted"] or done[0].weights is not None,
                problem=problem and f"{len(failed)} of {len(failed) + len(done)} seeds failed. {problem}",
            )
        elif row.config is None and row.label in exported:
            rows[row.label] = RowResult([exported[row.label]])
        else:
            rows[row.label] = RowResult(problem=problem, refused=bool(failed) and failed[0].refused)
    return rows


def score_table(
    paper: Paper,
    table: PaperTable,
    rows: Mapping[str, RowResult],
    settings: Settings,
    birds: int | None,
    names: Path | str | None,
) -> tuple[TableResult, list[str]]:
    """Compare the rows in the table's own folder. Also returns a line for what failed."""
    sources = {label: row.sources for label, row in rows.items() if row.sources}
    if not sources:
        return TableResult(table, rows), []
    notice(f"Scoring {table.title}")
    default = (row.label for row in table.rows if row.config == paper.default_config and row.label in sources)
    scored, problems = dict(rows), []
    try:
        scores = compare(
            sources,
            settings.out / table.slug,
            data=settings.data,
            baseline=next(default, None),
            birds=birds,
            names=names,
            device=settings.device,
            overwrite=True,
        )
        scored |= {label: replace(rows[label], scores=found) for label, found in scores.items()}
        if (paper.name, table.id) in _WITH_GRAD_CAM:
            figure = settings.out / table.slug / "figures" / "gradcam.png"
            draw = partial(_draw_grad_cam, sources, figure, settings.device)
            run_on_worker(draw, settings.scheduler, settings.out, "Grad-CAM")
    except OSError:
        raise
    except Exception as error:  # The other tables are still worth writing.
        problems.append(f"{table.title}: {describe(error)}")
        unscored = [label for label in sources if scored[label].scores is None]
        scored |= {label: replace(rows[label], problem=describe(error)) for label in unscored}
    return TableResult(table, scored), problems


def _draw_grad_cam(sources: Mapping[str, Sequence[Path]], path: Path, device: str | None) -> None:
    """Of each row's first seed, under the row's label rather than its folder's name."""
    if runs := {label: seeds[0] for label, seeds in sources.items() if is_run(seeds[0])}:
        found = explain(list(runs.values()), out=path, overwrite=True, device=device)
        plot_explanations(found.images, dict(zip(runs, found.maps.values(), strict=True)), path)


def notes_on(table: PaperTable, jobs: Sequence[TrainingJob], settings: Settings) -> Iterator[str]:
    """Where an option or a substitute has made the rows other than they seem."""
    trained = {job.config: job for job in reversed(jobs) if not job.problem}
    alike: dict[str, list[str]] = {}
    for row in table.rows:
        if row.config is None or (job := trained.get(row.config)) is None:
            continue
        if passed_over := [key for key in settings.cfg_options if key not in job.cfg_options]:
            yield f"{row.label}: Has no part for these options to change: {' '.join(passed_over)}"
        model = job.content["model"]
        unweighted = model | {"backbone": model["backbone"] | {"init_cfg": None}}
        experiment = job.content | {"model": unweighted, "load_from": job.run.info["weights"]["source"]}
        alike.setdefault(json.dumps(experiment, sort_keys=True, default=repr), []).append(row.label)
    for labels in alike.values():
        if len(labels) > 1:
            yield f"{', '.join(labels)}: With these weights and options, they are one experiment."
