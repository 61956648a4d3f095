from mmhen.workflows.demo import cages


def test_without_internet_the_demo_goes_the_papers_route_and_says_that_it_is_simulated(
    tmp_path, monkeypatch, mmhen
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cages, "FRAMES", (4, 1, 2))
    monkeypatch.setattr(cages, "CAGE_VIDEO_S", 0.3)
    monkeypatch.setattr(cages, "FEVER_VIDEO_S", 30)
    outcome = mmhen("demo", "--steps", 2, "--weights", "none")
    assert outcome.status == 0
    assert "simulated" in outcome.out
    for name in ("predictions.png", "predictions/overlays/cage.mp4", "run/curves.png", "scores.json"):
        assert (tmp_path / "work_dirs" / "demo" / name).stat().st_size
    for name in ("huddles", "temperature"):
        assert (
            "simulated" in (tmp_path / "work_dirs" / "demo" / name / "report.html").read_text("utf-8").lower()
        )
    assert not (tmp_path / "work_dirs" / "demo" / "trial").exists()
    assert mmhen("demo").codes == ["exists"]
