from mmhen import progress


def test_long_work_leaves_lines_in_a_log_and_short_work_none(capsys, monkeypatch):
    assert list(progress.with_progress("ab", "Reading")) == ["a", "b"]
    assert not capsys.readouterr().err.strip()
    monkeypatch.setattr(progress, "LOG_EVERY_S", -1)
    list(progress.with_progress("ab", "Reading"))
    assert "Reading: 1 of 2" in capsys.readouterr().err
