from collections.abc import Sequence
from functools import partial

import click

from mmhen.cli.builder import command_for
from mmhen.cli.cfg_options import CFG_OPTIONS
from mmhen.cli.console import print_table, say
from mmhen.cli.flags import Flag
from mmhen.cli.scores import show_table
from mmhen.errors import BadValueError
from mmhen.progress import format_duration, notice
from mmhen.workflows.reproduce import Reproduction, reproduce
from mmhen.workflows.reproduce.options import ReproduceOptions


def _parse_pairs(form: str, arguments: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for argument in arguments:
        name, _, value = argument.partition("=")
        if not (name and value) or name in pairs:
            raise BadValueError(f"expected {form}, and each name once.")
        pairs[name] = value
    return pairs


_FLAGS = {
    "tables": Flag("--table", "N", help="Make only this table, such as 4."),
    "weights": Flag(
        metavar="CONFIG=FILE", parse_all=partial(_parse_pairs, "CONFIG=FILE, such as r101=resnet101.pth")
    ),
    "results": Flag(
        metavar="NAME=PATH", parse_all=partial(_parse_pairs, "NAME=PATH, such as YOLO11=predictions.json")
    ),
    "cfg_options": CFG_OPTIONS,
    "max_memory_gb": Flag("--max-memory", "GB"),
}
# The other long commands need it, so people and job scripts will pass it here too.
_RESUME = click.Option(
    ["--resume"], is_flag=True, help="This option is not needed, because the command always resumes."
)


@command_for(ReproduceOptions, {"paper": "PAPER"}, _FLAGS, extra=[_RESUME])
def command(options: ReproduceOptions, resume: bool) -> None:
    """Train and test the rows of a paper's tables on your data, and compare them with the published figures.

    Run it again to continue where it stopped. The exit status is 1 if a row failed or was refused.

    \b
    Examples:
      mmhen reproduce caged_ir --data data/cages --dry-run
      mmhen reproduce preening --data data/pen --birds 30 --table 6 --seeds 3
    """
    found = reproduce.run(options)
    if options.dry_run:
        _print_plan(found, "for one worker" if options.scheduler else "here")
        return
    for result in found.tables.values():
        for part in result.tables(intervals=False):
            show_table(part)
            if part.notes:
                say()
    for caveat in found.caveats:
        say(caveat)
    say(f"Wrote {found.out / 'report.html'}, with the intervals and figures.")
    say("Beside it are each table as .md, .tex and .csv, a folder with each table's comparison, and runs/.")
    for problem in found.problems:
        notice(f"Not done: {problem}")
    if found.problems:
        raise click.exceptions.Exit(1)


def _print_plan(plan: Reproduction, where: str) -> None:
    rows = []
    for job in sorted(plan.jobs, key=lambda job: [other.config for other in plan.jobs].index(job.config)):
        figures = ["", "", "", ""]
        if (cost := job.cost) and job.state != "done":
            size = f"{cost.parameters / 1e6:,.1f} M"
            memory = f"{cost.memory_bytes / 2**30:.1f} GB"
            figures = [size, f"{cost.steps:,}", format_duration(cost.seconds), memory]
        state = "refused" if job.refused else "failed" if job.problem else job.state
        rows.append([job.config.stem, job.seed, *figures, state])
    print_table(["Config", "Seed", "Parameters", "Steps", "Time", "Memory", "State"], rows)
    for problem in plan.problems:
        say(problem)
    for job in plan.jobs:
        if job.state == "stale":
            say(f"{job.run.folder}: {job.stale_because}. To train it again, pass --overwrite.")
    say(f"About {format_duration(plan.seconds_left)} of training are left {where}, as a rough estimate.")
    # best.pth holds each parameter once, and last.pth once more with its momentum.
    disk = sum(12 * job.cost.parameters for job in plan.pending if job.cost) / 2**30
    say(f"The checkpoints will take up to {disk:.1f} GB. Nothing was downloaded or written.")
