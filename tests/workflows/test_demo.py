from mmhen.workflows.demo import steps


def test_the_demo_goes_the_whole_way_and_says_that_it_is_simulated(tmp_path, monkeypatch, mmhen):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(steps, "FRAMES", (4, 1, 2))
    monkeypatch.setattr(steps, "CAGE_VIDEO_S", 0.3)
    monkeypatch.setattr(steps, "PEN_VIDEO_S", 1)
    monkeypatch.setattr(steps, "FEVER_VIDEO_S", 30)
    outcome = mmhen("demo", "--steps", 2, "--weights", "none")
    assert outcome.status == 0
    assert "simulated" in outcome.out
    for name in ("predictions.png", "predictions/overlays/cage.mp4", "run/curves.png", "scores.json"):
        assert (tmp_path / "work_dirs" / "demo" / name).stat().st_size
    for name in ("preening", "huddles", "temperature"):
        assert (
            "simulated" in (tmp_path / "work_dirs" / "demo" / name / "report.html").read_text("utf-8").lower()
        )
    assert mmhen("demo").codes == ["exists"]
