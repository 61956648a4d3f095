from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmhen.cli.console import print_table, say
from mmhen.cli.options import CfgOptions, Device, Scheduler, parse_cfg_options
from mmhen.cli.scores import Birds, Names, show_table
from mmhen.errors import InputError
from mmhen.progress import format_duration, notice

if TYPE_CHECKING:
    from mmhen.workflows.reproduce import Reproduction


def command(
    paper: Annotated[str, typer.Argument(help="caged_ir, preening, or a paper.yml of your own.")],
    data: Annotated[Path | None, typer.Option(help="A prepared data set. By default data/PAPER.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to fill. By default work_dirs/PAPER.")] = None,
    table: Annotated[
        list[str] | None, typer.Option(help="Only this table, such as 4. Can be repeated.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Train each row with this many seeds.")] = 1,
    epochs: Annotated[float | None, typer.Option(help="Length of each run. By default the paper's.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list the rows, with time and memory.")
    ] = False,
    substitute_weights: Annotated[
        bool,
        typer.Option("--substitute-weights", help="Where a row's weights can't be had, take the nearest."),
    ] = False,
    weights: Annotated[
        list[str] | None,
        typer.Option(metavar="CONFIG=FILE", help="Other weights for a row. Can be repeated."),
    ] = None,
    results: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PATH", help="A YOLO row's results. Can be repeated.")
    ] = None,
    names: Names = None,
    birds: Birds = None,
    cfg_options: CfgOptions = None,
    amp: Annotated[bool, typer.Option("--amp", help="Mixed precision, on a GPU.")] = False,
    device: Device = None,
    max_memory: Annotated[
        float | None, typer.Option(metavar="GB", min=0.1, help="Refuse larger rows. By default what is free.")
    ] = None,
    # The other long commands need it, so people and job scripts will pass it here too.
    resume: Annotated[bool, typer.Option("--resume", help="Not needed: it always goes on.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Train again the rows that had other settings or data.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Train and test a paper's tables on your data, and print ours beside the reported figures.

    Run it again to go on where it stopped. It exits with 1 if a row failed or was refused.

    \b
    Examples:
      mmhen reproduce caged_ir --data data/cages --dry-run
      mmhen reproduce preening --data data/pen --birds 30 --table 6 --seeds 3
    """
    from mmhen.workflows.reproduce import reproduce

    found = reproduce(
        paper,
        data,
        out,
        tables=table or (),
        seeds=seeds,
        epochs=epochs,
        dry_run=dry_run,
        substitute_weights=substitute_weights,
        weights=_pairs(weights, "--weights", "CONFIG=FILE, such as r101=resnet101.pth"),
        results=_pairs(results, "--results", "NAME=PATH, such as YOLO11=predictions.json"),
        names=names,
        birds=birds,
        cfg_options=parse_cfg_options(cfg_options),
        amp=amp,
        device=device,
        max_memory_gb=max_memory,
        overwrite=overwrite,
        scheduler=scheduler,
    )
    if dry_run:
        _print_plan(found, "for one worker" if scheduler else "here")
        return
    for result in found.tables.values():
        for part in result.tables(intervals=False):
            show_table(part)
            if part.notes:
                say()
    for caveat in found.caveats:
        say(caveat)
    say(f"Wrote {found.out / 'report.html'}, with the intervals and figures.")
    say("Beside it: each table as .md, .tex and .csv, a folder of its comparison, and runs/.")
    for problem in found.problems:
        notice(f"Not done: {problem}")
    if found.problems:
        raise typer.Exit(1)


def _pairs(arguments: list[str] | None, option: str, form: str) -> dict[str, str]:
    pairs = {}
    for argument in arguments or []:
        name, _, value = argument.partition("=")
        if not (name and value) or name in pairs:
            raise InputError(f"{option} {argument}: expected {form}, and each name once.")
        pairs[name] = value
    return pairs


def _print_plan(plan: "Reproduction", where: str) -> None:
    rows = []
    for job in sorted(plan.jobs, key=lambda job: [other.config for other in plan.jobs].index(job.config)):
        figures = ["", "", "", ""]
        if (cost := job.cost) and job.state != "done":
            size, memory = f"{cost.parameters / 1e6:,.1f} M", f"{cost.memory_bytes / 2**30:.1f} GB"
            figures = [size, f"{cost.steps:,}", format_duration(cost.seconds), memory]
        state = "refused" if job.refused else "failed" if job.problem else job.state
        rows.append([job.config.stem, job.seed, *figures, state])
    print_table(["Config", "Seed", "Parameters", "Steps", "Time", "Memory", "State"], rows)
    for problem in plan.problems:
        say(problem)
    for job in plan.jobs:
        if job.state == "stale":
            say(f"{job.run.folder}: {job.stale_because}. It is trained again only with --overwrite.")
    say(f"About {format_duration(plan.seconds_left)} of training are left {where}, as a rough estimate.")
    # best.pth holds each parameter once, and last.pth once more with its momentum.
    disk = sum(12 * job.cost.parameters for job in plan.pending if job.cost) / 2**30
    say(f"The checkpoints will take up to {disk:.1f} GB. Nothing was downloaded or written.")
