"""How many simulated fevers the alerts find, and how many alerts are false. See docs/temperature.md.

python tools/benchmarks/measure_alerts.py                  # three cage-weeks in each of two conditions
python tools/benchmarks/measure_alerts.py --weeks 30
python tools/benchmarks/measure_alerts.py --first-seed 0   # the seeds under 1000 served for tuning
"""

import argparse

import numpy as np

from mmhen.simulate.cage_readings import DAY_S, Conditions, Fever, simulate_readings
from mmhen.temperature.bird_alerts import watch_birds
from mmhen.temperature.cage_curve import watch_cage
from mmhen.temperature.episodes import AlertRules
from mmhen.temperature.mates import with_mates

CONDITIONS = {
    "every bird in view": Conditions(shares=(1, 0, 0, 0)),
    "huddles, hidden heads, misses": Conditions(),
}
FEVERS_PER_WEEK, FEVER_S, RISE_C = 40, 600, 1.5


def fevers_of(seed: int) -> tuple[Fever, ...]:
    """Each bird in turn, at a random time in each fortieth of the week."""
    slot_s = 7 * DAY_S / FEVERS_PER_WEEK
    starts = np.arange(FEVERS_PER_WEEK) * slot_s
    starts += np.random.default_rng([seed, 1]).uniform(1800, slot_s - 1800, FEVERS_PER_WEEK)
    return tuple(Fever(index % 10, start, start + FEVER_S, RISE_C) for index, start in enumerate(starts))


def record(
    seed: int, seconds: float, fevers: tuple[Fever, ...], conditions: Conditions
) -> tuple[int, int, int]:
    """Fevers found, alerts that are false, and further alerts for a fever that was already found."""
    readings = with_mates(simulate_readings(seed, seconds, fevers, conditions))
    watches = [*watch_birds(readings, AlertRules()), watch_cage(readings, AlertRules())]
    alerts = [episode for watch in watches if watch for episode in watch.episodes if episode.is_alert]
    # An alert finds a fever only if it starts and ends within a quarter of an hour of it.
    matches = np.array(
        [
            [
                alert.kind in ("bird_warm", "group_warm")
                and fever.start_s - 900 <= alert.start_s < fever.end_s
                and fever.start_s < alert.end_s <= fever.end_s + 900
                for alert in alerts
            ]
            for fever in fevers
        ],
        dtype=bool,
    )
    found = int(matches.any(axis=1).sum())
    return found, int((~matches.any(axis=0)).sum()), int(matches.sum()) - found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--weeks", type=int, default=3, help="cage-weeks, each with other birds")
    parser.add_argument("--hours", type=int, default=200, help="records too short to learn what is usual")
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    for name, conditions in CONDITIONS.items():
        seeds = range(given.first_seed, given.first_seed + given.weeks)
        weeks = np.array([record(seed, 7 * DAY_S, fevers_of(seed), conditions) for seed in seeds])
        for count in sorted({min(3, given.weeks), given.weeks}):
            (found, false, repeats), fevers = weeks[:count].sum(axis=0), FEVERS_PER_WEEK * count
            print(
                f"{name}, {count} cage-weeks: found {found} of {fevers} ({found / fevers:.1%}, "
                f"worst cage {weeks[:count, 0].min() / FEVERS_PER_WEEK:.0%}); "
                f"{false} false alerts ({false / count:.2f} a cage and week); {repeats} repeated"
            )
        seeds, fever = (
            range(given.first_seed, given.first_seed + given.hours),
            Fever(0, 1500, 1500 + FEVER_S, RISE_C),
        )
        found, false, repeats = np.sum([record(seed, 3600, (fever,), conditions) for seed in seeds], axis=0)
        print(
            f"{name}, {given.hours} lone cage-hours: found {found}; {false} false alerts; {repeats} repeated"
        )


if __name__ == "__main__":
    main()
