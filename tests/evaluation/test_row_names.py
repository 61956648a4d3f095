from mmhen.evaluation.rows import name_rows
from mmhen.io.files import write_json


def make_run(folder, seed, rate=0.01):
    info = {"format": "mmhen run", "version": 1, "name": "lite", "seed": seed, "config_digest": str(rate)}
    write_json(folder / "run.json", info)
    return folder


def test_only_runs_that_differ_in_nothing_but_their_seed_are_merged(tmp_path, refused):
    first = make_run(tmp_path / "a", 0)
    second = make_run(tmp_path / "b", 1)
    faster = make_run(tmp_path / "c", 2, rate=0.1)
    again = make_run(tmp_path / "d", 0)
    assert name_rows([first, faster, second, again]) == {"lite": [first, second], "c": [faster], "d": [again]}
    with refused("mismatch", naming=faster):
        name_rows({"x": [first, faster]})
    with refused("conflict", naming=again):
        name_rows([f"x={first}", f"x={again}"])


def test_results_are_named_by_what_tells_them_apart(tmp_path, refused):
    paths = [tmp_path / name for name in ("v8/predictions.json", "a/v9.json", "b/v9.json", "lr=1/x.json")]
    for path in paths:
        write_json(path, [])
    assert list(name_rows([*paths, f"lr=2={paths[3]}"])) == ["v8", "a/v9.json", "b/v9.json", "x", "lr=2"]
    with refused("conflict", naming="v8"):
        name_rows([paths[0], paths[0]])


def test_one_path_given_as_a_string_is_one_row(tmp_path):
    run = make_run(tmp_path / "plain", 0)
    assert name_rows(str(run)) == {"plain": [run]}
