import json

import pandas as pd
import pytest

from mmhen.validation.report import AgreementReport
from mmhen.validation.scans.comparison import ScanReport
from mmhen.workflows.agree import agree


@pytest.fixture
def unwritten(monkeypatch):
    for report in AgreementReport, ScanReport:
        monkeypatch.setattr(report, "write", lambda self, folder: None)


def test_scans_are_compared_with_an_analysis(trial, tmp_path, mmhen):
    times = list(range(10, 600, 30))
    trial.scans(times).to_csv(tmp_path / "scans.csv", index=False)
    assert (
        mmhen("agree", trial.analysis, "--scans", tmp_path / "scans.csv", "--out", tmp_path / "out").status
        == 0
    )
    rows = pd.read_csv(tmp_path / "out" / "agreement.csv").set_index(["recording", "behaviour"])
    bias = (trial.seen["pen3"][times] == 0).mean() - trial.share("pen3", times)
    assert rows.at[("pen3", "preening"), "bias"] == pytest.approx(bias)
    assert rows.loc[("all", "resting"), ["scans", "bias", "concordance"]].tolist() == [80, 0, 1]
    assert "data:image" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_two_peoples_scans_are_compared_at_the_moments_of_both(trial, tmp_path, unwritten):
    anna = trial.scans(pens=["pen1"])
    ben = anna.assign(file="PEN1.mp4", time_s=anna["time_s"] + 0.4, preening=anna["preening"] + 1)[:15]
    anna.to_csv(tmp_path / "anna.csv", index=False)
    ben[::-1].rename(columns={"resting": "sit"}).to_csv(tmp_path / "ben.csv", index=False)
    pd.concat([anna.assign(observer="A"), ben.assign(observer="B")]).to_csv(
        tmp_path / "both.csv", index=False
    )
    apart = agree(tmp_path / "anna.csv", tmp_path / "ben.csv", behaviours={"sit": "resting"})
    together = agree(tmp_path / "both.csv", tmp_path / "both.csv", overwrite=True)
    for report in apart, together:
        rows = report.tables["agreement"]
        assert rows["scans"].tolist() == [15, 15]
        assert (rows["first_share"] - rows["second_share"]).tolist() == pytest.approx([-1 / 20, 0])


def scoring(path, length=100, **observations):
    def observation(bouts):
        marks = [[time, "", "preen", "", ""] for bout in bouts for time in bout]
        return {
            "type": "MEDIA",
            "file": {"1": ["a.mp4"]},
            "media_info": {"length": {"a.mp4": length}},
            "events": marks,
        }

    codes = {"0": {"code": "preen", "type": "State event"}}
    observations = {name: observation(bouts) for name, bouts in observations.items()}
    path.write_text(json.dumps({"behaviors_conf": codes, "observations": observations}))
    return path


def test_two_peoples_bouts_give_cohens_kappa(tmp_path, mmhen):
    anna = scoring(tmp_path / "anna.boris", monday=[(10, 50)])
    ben = scoring(tmp_path / "ben.boris", tuesday=[(20, 40), (60, 70)])
    assert mmhen("agree", anna, ben).status == 0
    [row] = pd.read_csv(tmp_path / "agreement" / "agreement.csv").itertuples()
    # They agree for 70% of the time, and would by chance for 0.4 × 0.3 + 0.6 × 0.7.
    assert (row.first_s, row.second_s, row.bias_s) == (40, 30, 10)
    assert row.kappa == pytest.approx((0.7 - 0.54) / 0.46, abs=1e-5)


def test_two_people_may_share_a_project(tmp_path, unwritten, refused):
    both = scoring(tmp_path / "both.boris", anna=[(10, 50)], ben=[(20, 40)])
    assert agree(both, both).rows[0].agreement.bias_s.value == pytest.approx(20)
    scoring(both, anna=[(10, 50)], ben=[(20, 40)], cleo=[(0, 5)])
    with refused("ambiguous", option="observations"):
        agree(both, both, overwrite=True)
    assert agree(both, both, overwrite=True, observations={"cleo": "ben"}).rows[
        0
    ].agreement.bias_s.value == pytest.approx(15)


def test_a_person_who_stopped_early_is_not_taken_to_have_seen_nothing(tmp_path, unwritten, refused):
    bouts = [(start, start + 20) for start in range(0, 3600, 60)]
    anna = scoring(tmp_path / "anna.boris", 3600, all=bouts)
    ben = scoring(tmp_path / "ben.boris", 3600, half=bouts[:30])
    with refused("ambiguous", option="span"):
        agree(anna, ben)
    assert agree(anna, ben, span="events").rows[0].agreement.kappa.value == pytest.approx(1)
