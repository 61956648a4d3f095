from mmhen.cli.builder import command_for
from mmhen.cli.console import print_table, say
from mmhen.workflows.benchmark import BenchmarkOptions, benchmark


@command_for(BenchmarkOptions, {"model": "MODEL", "inputs": "INPUT..."})
def command(options: BenchmarkOptions) -> None:
    """Measure the time of each stage, the frames per second and the peak memory on this machine.

    \b
    Example:
      mmhen benchmark hens.onnx pen1.mp4
    """
    timed = benchmark.run(options)
    print_table(["Stage", "ms per frame"], [(stage, f"{ms:.1f}") for stage, ms in timed.stage_ms.items()])
    say(
        f"The speed from files to results was {timed.frames_per_s:.1f} frames per second, measured over "
        f"{timed.frames} frames."
    )
    say(
        f"The model ran on {timed.runtime}, {timed.workers} at a time, and found "
        f"{timed.birds_per_frame:.0f} birds per frame."
    )
    say(f"Peak memory: {timed.peak_bytes / 1e6:.0f} MB.")
