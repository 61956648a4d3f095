"""The CPU time of the default training, against that of another checkout, such as a release.

    python tools/benchmarks/benchmark_training.py data/flock ../mmhen-0.1.0 --share 0.1

Both train at the same time, on one thread each, so that they share the machine's state. Each makes a share of
its default steps, and its time is scaled up to all of them. Start-up and validation are left out.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import sys, time
from pathlib import Path
from mmengine.runner import IterBasedTrainLoop
from mmhen.engine.config import DEFAULT_CONFIG, load_config
from mmhen.workflows.train import train

seconds = []
run_iter = IterBasedTrainLoop.run_iter

def timed(loop, batch):
    run_iter(loop, batch)
    seconds.append(time.process_time())

IterBasedTrainLoop.run_iter = timed
default = load_config(DEFAULT_CONFIG).train_cfg.max_iters
steps = round(default * float(sys.argv[3]))
length = {"train_cfg.max_iters": steps, "train_cfg.val_interval": steps}
train(data=Path(sys.argv[1]), work_dir=Path(sys.argv[2]), cfg_options=length, device="cpu")
print(default * (seconds[-1] - seconds[0]) / (steps - 1) / 60)
"""


def start(checkout: Path, data: Path, run: Path, share: float) -> subprocess.Popen:
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", PROGRAM, str(data), str(run), str(share)]
    return subprocess.Popen(command, cwd=checkout, env=environment, stdout=subprocess.PIPE, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rival", type=Path, help="another checkout of mmhen")
    parser.add_argument("--share", type=float, default=1)
    given = parser.parse_args()
    checkouts = {"ours": Path(__file__).resolve().parents[2], "rival": given.rival.resolve()}
    with tempfile.TemporaryDirectory() as folder:
        processes = [
            start(checkout, given.data.resolve(), Path(folder, name), given.share)
            for name, checkout in checkouts.items()
        ]
        ours, rival = (float(process.communicate()[0].split()[-1]) for process in processes)
    print(f"Ours takes {ours:.1f} CPU-minutes, and the rival {rival:.1f}: {ours / rival:.2f} of its time.")


if __name__ == "__main__":
    main()
