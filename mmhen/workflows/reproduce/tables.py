"""One of a paper's tables, from the runs and results of its rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mmhen.engine.explain.figure import plot_explanations
from mmhen.errors import Problem
from mmhen.evaluation.options import CompareOptions
from mmhen.evaluation.report.comparison import write_comparison
from mmhen.evaluation.rows import name_rows
from mmhen.jobs.cluster import run_on_worker
from mmhen.jobs.run import is_run
from mmhen.progress import notice
from mmhen.workflows.compare import build_report
from mmhen.workflows.explain import explain
from mmhen.workflows.reproduce.folder import GRAD_CAM, TABLE_COMPARISON, open_folder
from mmhen.workflows.reproduce.options import ReproduceOptions
from mmhen.workflows.reproduce.paper import Paper, PaperTable
from mmhen.workflows.reproduce.plan import TrainingJob, TrainingSettings, to_problem, with_prefix
from mmhen.workflows.reproduce.report import RowResult, TableResult

# Figure 10 of the caged-chicken paper shows the rows of its ablation.
_WITH_GRAD_CAM = {("caged_ir", "4")}


def gather_rows(
    table: PaperTable, jobs: Sequence[TrainingJob], exported: Mapping[str, Path]
) -> dict[str, RowResult]:
    """Each row's runs or results, or the reason why it has none."""
    rows = {}
    for row in table.rows:
        done = [job for job in jobs if job.config == row.config and not job.problem]
        failed = [job for job in jobs if job.config == row.config and job.problem]
        problem = str(failed[0].problem) if failed else ""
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
    settings: TrainingSettings,
    options: ReproduceOptions,
) -> tuple[TableResult, list[Problem]]:
    """Score the rows, and write their comparison to the table's own folder. Also returns what failed."""
    sources = {label: list(row.sources) for label, row in rows.items() if row.sources}
    if not sources:
        return TableResult(table, rows), []
    notice(f"Scoring {table.title}")
    default = (row.label for row in table.rows if row.config == paper.default_config and row.label in sources)
    out = settings.out / table.slug
    compare_options = CompareOptions(
        sources,
        out,
        baseline=next(default, None),
        # As in the papers, whatever has no label is background.
        labelled="all",
        birds=options.birds,
        names=options.names,
        device=options.device,
    )
    scored = dict(rows)
    try:
        report = build_report(name_rows(sources), settings.data, compare_options)
        scored |= {label: replace(rows[label], scores=one) for label, one in report.comparison.rows.items()}
        with open_folder(out, TABLE_COMPARISON) as folder:
            folder.check_outside([settings.data, *(path for paths in sources.values() for path in paths)])
            write_comparison(report, folder.stage.path)
            folder.publish()
            if (paper.name, table.id) in _WITH_GRAD_CAM:
                with folder.updating() as new:
                    draw = partial(
                        _draw_grad_cam, sources, new / GRAD_CAM, folder.stage.scratch, settings.device
                    )
                    run_on_worker(draw, settings.scheduler, settings.out, "Grad-CAM")
    except OSError:
        raise
    except Exception as error:  # The other tables are still worth writing.
        problem = to_problem(error)
        unscored = [label for label in sources if scored[label].scores is None]
        scored |= {label: replace(rows[label], problem=problem) for label in unscored}
        return TableResult(table, scored), [with_prefix(table.title, problem)]
    return TableResult(table, scored), []


def _draw_grad_cam(
    sources: Mapping[str, Sequence[Path]], path: Path, scratch: Path, device: str | None
) -> None:
    """Draw each row's first seed. The titles are the labels of the rows, and not the names of the folders."""
    if runs := {label: seeds[0] for label, seeds in sources.items() if is_run(seeds[0])}:
        found = explain(list(runs.values()), out=scratch / path.name, overwrite=True, device=device)
        plot_explanations(found.images, dict(zip(runs, found.maps.values(), strict=True)), path)


def notes_on_rows(
    table: PaperTable, jobs: Sequence[TrainingJob], settings: TrainingSettings
) -> Iterator[str]:
    """Notes on options that did not apply to a row, and on rows that have become the same experiment."""
    trained = {job.config: job for job in reversed(jobs) if not job.problem}
    labels_by_experiment: dict[str, list[str]] = {}
    for row in table.rows:
        if row.config is None or (job := trained.get(row.config)) is None:
            continue
        if skipped := [key for key in settings.cfg_options if key not in job.cfg_options]:
            yield f"{row.label}: This model has no part that these options could change: {' '.join(skipped)}"
        model = job.content["model"]
        unweighted = model | {"backbone": model["backbone"] | {"init_cfg": None}}
        experiment = job.content | {"model": unweighted, "load_from": job.run.info["weights"]["source"]}
        labels_by_experiment.setdefault(json.dumps(experiment, sort_keys=True, default=repr), []).append(
            row.label
        )
    for labels in labels_by_experiment.values():
        if len(labels) > 1:
            yield f"{', '.join(labels)}: With these weights and options, these rows are the same experiment."
