"""How often the 95% intervals of `mmhen agree` hold the true figure, on simulated scorings.

    python tools/benchmarks/agreement_coverage.py [--repeats 400]

Bouts have log-normal lengths (median 7 s) and come in waves. The model misses one in ten, adds one in twenty,
and errs by half a second at each end. The truth is the figure for 1,000 hours.
"""

import argparse

import numpy as np

from mmhen.validation.agreement import Agreement, Timeline, measure_agreement

FIGURES = ("kappa", "kappa_any", "bias_percent")


def simulate_agreement(rng: np.random.Generator, length_s: float, at_once: float) -> Agreement:
    waves = rng.uniform(-600, length_s, rng.poisson((length_s + 600) * at_once / 13.6 / 2))
    starts = np.repeat(waves, 2) + rng.exponential(15, 2 * len(waves))
    bouts = np.column_stack([starts, starts + rng.lognormal(np.log(7), 1.15, len(starts))])
    draws = rng.random(len(bouts))
    model = np.sort(bouts + rng.normal(0, 0.5, bouts.shape), axis=1)[draws > 0.1]
    return measure_agreement(Timeline.of(bouts[draws < 0.95], model, [0, length_s]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=400)
    repeats = parser.parse_args().repeats
    rng = np.random.default_rng(0)
    print("For each figure: the share of scorings that get an interval, and the share of those that hold.")
    for at_once in 0.5, 3:
        truth = simulate_agreement(rng, 3600_000, at_once)
        for minutes in 10, 30, 60, 240:
            found = [simulate_agreement(rng, 60 * minutes, at_once) for _ in range(repeats)]
            cells = []
            for name in FIGURES:
                _, low, high = np.array([getattr(agreement, name) for agreement in found]).T
                value = getattr(truth, name).value
                given = np.isfinite(low)
                held = f"{((low < value) & (value < high))[given].mean():4.0%}" if given.any() else " n/a"
                cells.append(f"{name} {given.mean():4.0%} {held}")
            print(f"{at_once:3} birds at once, {minutes:3} min:  " + "   ".join(cells))


if __name__ == "__main__":
    main()
