"""The speed of `mmhen frames`, as a share of bare decoding in the same run.

    python tools/benchmarks/benchmark_frames.py VIDEO... [--repeat 5] [--loop 10]

Bare decoding is FFmpeg's alone, with the same threads: it makes no RGB picture and writes nothing. The time
of `frames` includes its images and its plot. `--loop` joins a short clip to itself to stand for a long one.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av

from mmhen.workflows.frames import frames


def decode(video: Path) -> None:
    with av.open(str(video)) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def looped(video: Path, times: int, path: Path) -> Path:
    with av.open(str(path), "w") as out:
        stream = None
        offset = 0
        for _ in range(times):
            with av.open(str(video)) as source:
                stream = stream or out.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        packet.pts = packet.pts + offset
                        packet.dts = packet.dts + offset
                        packet.stream = stream
                        out.mux(packet)
                offset += source.streams.video[0].duration
    return path


def timed(work: Callable[[], object]) -> tuple[float, float]:
    cpu = time.process_time()
    wall = time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--loop", type=int, default=1)
    arguments = parser.parse_args()
    for source in arguments.videos:
        with tempfile.TemporaryDirectory() as scratch:
            video = (
                looped(source, arguments.loop, Path(scratch, source.name)) if arguments.loop > 1 else source
            )
            folders = [Path(scratch, f"frames{number}") for number in range(arguments.repeat)]
            runs = [(timed(partial(decode, video)), timed(partial(frames, video, out))) for out in folders]
        cpu, wall = (statistics.median(bare[kind] / ours[kind] for bare, ours in runs) for kind in (0, 1))
        bare_s = statistics.median(bare[0] for bare, _ in runs)
        print(
            f"{source.name}: {cpu:.0%} of bare decoding by CPU time ({bare_s:.1f} s), {wall:.0%} by the clock"
        )


if __name__ == "__main__":
    main()
