from mmhen.cli.builder import command_for
from mmhen.cli.console import print_table, say
from mmhen.workflows.benchmark import BenchmarkOptions, benchmark


@command_for(BenchmarkOptions, {"model": "MODEL", "inputs": "INPUT..."})
def command(options: BenchmarkOptions) -> None:
    """Measure the time of each stage, frames a second and peak memory on this machine.

    \b
    Example:
      mmhen benchmark hens.onnx pen1.mp4
    """
    timed = benchmark.run(options)
    print_table(["Stage", "ms a frame"], [(stage, f"{ms:.1f}") for stage, ms in timed.stage_ms.items()])
    say(f"{timed.frames_per_s:.1f} frames a second from files to results, over {timed.frames} frames.")
    say(f"Ran on {timed.runtime}, {timed.workers} at a time, with {timed.birds_per_frame:.0f} birds a frame.")
    say(f"Peak memory: {timed.peak_bytes / 1e6:.0f} MB.")
