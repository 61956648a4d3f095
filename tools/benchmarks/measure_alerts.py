"""How many simulated fevers the alerts find, and how many alerts are false. See docs/validation.md.

python tools/benchmarks/measure_alerts.py                  # three cage-weeks in each of two conditions
python tools/benchmarks/measure_alerts.py --weeks 30
python tools/benchmarks/measure_alerts.py --first-seed 0   # the seeds under 1000 served for tuning
"""

import argparse

import numpy as np

from mmhen.simulate.cage_readings import DAY_S, Conditions, Fever, simulate_readings
from mmhen.temperature.bird_alerts import apply_bird_rules
from mmhen.temperature.cage_curve import fit_cage_curve
from mmhen.temperature.mates import with_mates
from mmhen.temperature.options import AlertRules

CONDITIONS = {
    "every bird in view": Conditions(shares=(1, 0, 0, 0)),
    "huddles, hidden heads, misses": Conditions(),
}
CAGE_CHANGES = {
    "all birds 2 °C warmer": (["hottest_c", "median_c", "mean_c"], 2.0),
    "the house 1.5 °C cooler": (["background_c"], -1.5),
}
FEVERS_PER_WEEK = 40
FEVER_S = 600
RISE_C = 1.5


def fevers_of(seed: int) -> tuple[Fever, ...]:
    """Each bird in turn, at a random time in each fortieth of the week."""
    slot_s = 7 * DAY_S / FEVERS_PER_WEEK
    starts = np.arange(FEVERS_PER_WEEK) * slot_s
    starts += np.random.default_rng([seed, 1]).uniform(1800, slot_s - 1800, FEVERS_PER_WEEK)
    return tuple(Fever(index % 10, start, start + FEVER_S, RISE_C) for index, start in enumerate(starts))


def count_alerts(
    seed: int, seconds: float, fevers: tuple[Fever, ...], conditions: Conditions
) -> tuple[int, int, int]:
    """Fevers found, alerts that are false, and further alerts for a fever that was already found."""
    readings = with_mates(simulate_readings(seed, seconds, fevers, conditions))
    rule_results = [*apply_bird_rules(readings, AlertRules()), fit_cage_curve(readings, AlertRules())]
    alerts = [episode for result in rule_results if result for episode in result.episodes if episode.is_alert]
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


def count_cage_alerts(seed: int, columns: list[str], change_c: float) -> int:
    """How many alerts come of a change on the third day, from ten to noon, under a drifting camera."""
    readings = simulate_readings(seed, 3 * DAY_S, (), Conditions(step_s=60))
    readings.loc[readings.t.between(58 * 3600, 60 * 3600), columns] += change_c
    curve = fit_cage_curve(with_mates(readings), AlertRules())
    assert curve
    return sum(episode.is_alert for episode in curve.episodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--weeks", type=int, default=3, help="cage-weeks, each with other birds")
    parser.add_argument("--hours", type=int, default=200, help="records too short to learn what is usual")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--cages", type=int, default=30, help="records in which a whole cage changes")
    arguments = parser.parse_args()
    for name, (columns, change_c) in CAGE_CHANGES.items():
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.cages)
        alerted = sum(count_cage_alerts(seed, columns, change_c) > 0 for seed in seeds)
        print(f"{name}: an alert in {alerted} of {arguments.cages} cages", flush=True)
    for name, conditions in CONDITIONS.items():
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.weeks)
        weeks = np.array([count_alerts(seed, 7 * DAY_S, fevers_of(seed), conditions) for seed in seeds])
        for count in sorted({min(3, arguments.weeks), arguments.weeks}):
            (found, false, repeats) = weeks[:count].sum(axis=0)
            fevers = FEVERS_PER_WEEK * count
            print(
                f"{name}, {count} cage-weeks: found {found} of {fevers} ({found / fevers:.1%}, "
                f"worst cage {weeks[:count, 0].min() / FEVERS_PER_WEEK:.0%}); "
                f"{false} false alerts ({false / count:.2f} a cage and week); {repeats} repeated"
            )
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.hours)
        fever = Fever(0, 1500, 1500 + FEVER_S, RISE_C)
        found, false, repeats = np.sum(
            [count_alerts(seed, 3600, (fever,), conditions) for seed in seeds], axis=0
        )
        print(
            f"{name}, {arguments.hours} lone cage-hours: found {found}; "
            f"{false} false alerts; {repeats} repeated"
        )


if __name__ == "__main__":
    main()
