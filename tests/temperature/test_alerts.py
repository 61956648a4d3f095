from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhen.simulate.cage_readings import DAY_S, Conditions, Fever, simulate_readings
from mmhen.temperature.bird_alerts import apply_bird_rules
from mmhen.temperature.cage_curve import fit_cage_curve
from mmhen.temperature.mates import from_mates, with_mates
from mmhen.temperature.options import AlertRules

RULES = AlertRules()
ALIKE = Conditions(spread_c=0.1)
STILL = replace(ALIKE, shares=(1, 0, 0, 0), track_s=1e9)
FEVER = Fever(3, 1200, 1800, 1.5)
READ = ["hottest_c", "median_c", "mean_c"]


def episodes(readings, rules=RULES):
    return [
        episode for result in apply_bird_rules(with_mates(readings), rules) for episode in result.episodes
    ]


def hour(*fevers, conditions=ALIKE):
    return simulate_readings(0, 3600, fevers, conditions)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(30, 40), st.booleans()), min_size=1, max_size=14))
def test_each_bird_is_set_against_the_median_of_the_others(rows):
    table = pd.DataFrame(rows, columns=["frame", "hottest_c", "mate"]).assign(at_least=False)
    expected = [
        bird.hottest_c
        - table[(table.frame == bird.frame) & table.mate & (table.index != row)].hottest_c.median()
        for row, bird in table.iterrows()
    ]
    assert from_mates(table, "hottest_c", table.mate.to_numpy())[0] == pytest.approx(expected, nan_ok=True)


def test_nobody_is_compared_with_mates_that_are_beyond_the_scale():
    table = pd.DataFrame({"frame": 0, "hottest_c": [37, 38, 40, 40], "at_least": [False, False, True, True]})
    differences = from_mates(table, "hottest_c", np.ones(4, bool))[0]
    assert differences == pytest.approx([np.nan, np.nan, 2, 2], nan_ok=True)


def test_a_cool_mate_with_a_hot_comb_beyond_the_scale_does_not_count_as_the_warmest():
    table = pd.DataFrame({"frame": 0, "mean_c": [28, 30, 32, 31], "at_least": [True, False, False, False]})
    assert from_mates(table, "mean_c", np.ones(4, bool))[0][3] == 1


def test_a_fever_is_one_alert_although_tracks_break_and_she_huddles():
    (alert,) = episodes(hour(FEVER))
    assert (alert.kind, alert.track_id) == ("bird_warm", None)
    assert (alert.start_s, alert.end_s) == pytest.approx((1200, 1800), abs=200)
    assert alert.value_c == pytest.approx(1.5, abs=0.3)


def test_two_fevers_at_once_are_two_alerts_and_tracks_that_hold_name_them():
    readings = hour(FEVER, FEVER._replace(bird=7), conditions=STILL)
    named = {readings.bird[readings.track_id == alert.track_id].iloc[0] for alert in episodes(readings)}
    assert named == {3, 7}


def test_a_chilled_bird_raises_an_alert():
    (alert,) = episodes(hour(FEVER._replace(rise_c=-1.8), conditions=STILL))
    assert (alert.kind, alert.value_c) == ("bird_cold", pytest.approx(-1.8, abs=0.3))


def test_a_bird_with_her_head_under_her_wing_is_not_cold_but_a_dead_one_is():
    readings = hour(conditions=STILL)
    readings.loc[readings.bird == 2, "hottest_c"] -= 7
    assert not episodes(readings)
    readings.loc[readings.bird == 2, READ] -= 5
    assert [(alert.kind, round(alert.value_c)) for alert in episodes(readings)] == [("bird_cold", -5)]


def test_mates_with_hidden_heads_make_nobody_feverish():
    readings = hour(conditions=STILL)
    readings.loc[readings.bird < 6, "hottest_c"] -= 6
    assert not episodes(readings)


def test_three_hot_heads_do_not_make_the_healthy_ones_pass_for_hidden():
    readings = hour(conditions=STILL)
    readings.loc[readings.bird < 3, "hottest_c"] += 3
    assert [alert.kind for alert in episodes(readings)] == ["bird_warm"] * 3


def test_two_hot_minutes_are_no_episode_and_a_short_lull_does_not_split_one():
    assert not episodes(hour(Fever(3, 1200, 1320, 4)))
    assert len(episodes(hour(Fever(3, 600, 1200, 2), Fever(3, 1500, 2100, 2)))) == 1


def test_time_without_footage_does_not_count_towards_staying_hot():
    readings = hour(Fever(3, 1200, 2400, 3))
    assert not episodes(readings[~readings.t.between(1260, 2340)])


@pytest.mark.parametrize("step_s", [0.5, 30])
def test_the_frame_rate_does_not_change_the_alerts(step_s):
    (alert,) = episodes(hour(FEVER, conditions=replace(STILL, step_s=step_s)))
    assert (alert.start_s, alert.end_s) == pytest.approx((1200, 1800), abs=120)


def test_noisy_readings_widen_the_limit():
    assert not episodes(hour(conditions=replace(ALIKE, noise_c=0.9, shares=(1, 0, 0, 0))))


def test_a_bird_that_is_ill_all_day_does_not_pass_for_usual():
    assert len(episodes(simulate_readings(0, 8 * 3600, (Fever(3, 0, DAY_S, 1.8),), ALIKE))) == 1


def test_a_huddle_is_never_named_as_a_bird_and_one_that_is_warm_all_over_is_no_alert():
    readings = hour(conditions=STILL)
    huddle = readings.bird == 0
    readings = readings.assign(group=huddle, track_id=readings.track_id.mask(huddle))
    readings.loc[huddle, "hottest_c"] += 2
    assert [(one.kind, one.is_alert, one.track_id) for one in episodes(readings)] == [
        ("group_warm", True, None)
    ]
    readings.loc[huddle, "median_c"] += 2
    assert [one.is_alert for one in episodes(readings)] == [False]


def test_a_limit_on_the_head_itself_needs_calibrated_frames():
    readings = hour(conditions=replace(STILL, drift_c=0))
    rules = AlertRules(above_c=35)
    assert not episodes(readings, rules)
    assert {one.kind for one in episodes(readings.assign(calibrated=True), rules)} == {"hottest_above"}


@pytest.fixture(scope="module")
def days():
    return simulate_readings(1, 3 * DAY_S, (), replace(ALIKE, step_s=60))


def upset(days, columns, rise_c, rules=RULES, **options):
    """What comes of a change on the third day, from ten to noon."""
    changed = days.copy()
    changed.loc[days.t.between(58 * 3600, 60 * 3600), columns] += rise_c
    return fit_cage_curve(with_mates(changed), rules, **options).episodes


@pytest.mark.parametrize(("rise_c", "kind"), [(2, "cage_warm"), (-2, "cage_cold")])
def test_a_cage_that_leaves_its_curve_is_one_alert(days, rise_c, kind):
    (alert,) = upset(days, READ, rise_c)
    assert (alert.kind, alert.is_alert) == (kind, True)
    assert (alert.start_s / 3600, alert.end_s / 3600, alert.value_c) == pytest.approx(
        (58, 60, rise_c), abs=0.2
    )


def test_camera_drift_of_any_size_is_no_alert(days):
    assert not upset(days, [*READ, "background_c"], 4)


def test_a_house_that_cools_is_not_a_cage_with_a_fever():
    steady = simulate_readings(1, 3 * DAY_S, (), replace(ALIKE, step_s=60, drift_c=0))
    assert [one.is_alert for one in upset(steady, "background_c", -3)] == [False]
    assert not upset(steady, "background_c", -3, referenced=True)
    assert len(upset(steady, [*READ, "background_c"], 2, referenced=True)) == 1


def test_a_house_that_cools_while_the_camera_drifts_as_usual_is_no_alert_either(days):
    level = days.assign(**{name: days[name] - days.background_c + 22 for name in [*READ, "background_c"]})
    hours = level[["t"]].to_numpy() / 3600
    level[[*READ, "background_c"]] += np.where(hours < 24, np.sin(2 * np.pi * hours), 0.6)
    assert [one.is_alert for one in upset(level, "background_c", -3)] == [False]
    assert [one.is_alert for one in upset(level, READ, 2)] == [True]


@pytest.mark.parametrize(("usual_c", "house_c", "drift_c"), [(1, -1.5, 0.8), (0, -3, 1.5), (1, 1.5, -0.8)])
def test_a_house_and_a_camera_that_move_apart_are_no_alert(days, usual_c, house_c, drift_c):
    columns = [*READ, "background_c"]
    level = days.assign(**{name: days[name] - days.background_c + 22 for name in columns})
    hours = level[["t"]].to_numpy() / 3600
    level[columns] += np.where(hours < 24, usual_c * np.sin(2 * np.pi * hours), drift_c)
    assert [one.is_alert for one in upset(level, "background_c", house_c)] == [False]


def test_what_happens_at_the_same_hour_every_day_is_normal(days):
    daily = days.copy()
    daily.loc[(days.t % DAY_S).between(6 * 3600, 10 * 3600), READ] += 2
    curve = fit_cage_curve(with_mates(daily), RULES)
    assert curve.judged
    assert not curve.episodes


def test_the_baseline_is_not_judged_and_may_be_given_by_its_dates(days):
    assert not upset(days, READ, 2, AlertRules(baseline=3))
    assert len(upset(days, READ, 2, AlertRules(baseline=(date(1970, 1, 2),) * 2))) == 1


def test_warmer_plumage_in_the_afternoon_hides_no_heads(days):
    warm = days.assign(median_c=days.median_c + 4 * (days.t % DAY_S >= DAY_S / 2))
    assert with_mates(warm).head_hidden.equals(with_mates(days).head_hidden)
