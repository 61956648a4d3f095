"""What a command imports before it has work to do."""

import json
import shutil
import subprocess
import sys

REFUSE_EACH = """
import json, sys
from mmhen import cli

found = []
cli.print_problems = lambda problems: found.append([problems[0].code, "torch" in sys.modules])
for words in json.loads(sys.argv[1]):
    try:
        cli.main(words)
    except SystemExit:
        pass
print(json.dumps(found))
"""

IMPORT_ENGINE = """
import gc, importlib.util, sys
import mmhen.cli
import mmhen.engine

for name in "transformers", "sklearn":
    assert name not in sys.modules
assert importlib.util.find_spec("transformers")
assert gc.isenabled() and not gc.get_freeze_count()
"""


def test_wrong_inputs_are_refused_before_torch_is_imported(trained_run, cages, tmp_path):
    shutil.copytree(trained_run, tmp_path / "run")
    shutil.copy(trained_run / "best.pth", tmp_path)
    shutil.copy(next(cages.rglob("*.png")), tmp_path / "pen.png")
    (tmp_path / "notes.txt").write_text("no model")
    shutil.copytree(cages, tmp_path / "seen")
    shutil.copy(cages / "annotations/train.json", tmp_path / "seen/annotations/test.json")
    shutil.copytree(cages, tmp_path / "ducks")
    labels = tmp_path / "ducks/annotations/test.json"
    labels.write_text(labels.read_text().replace("Chicken-whole", "duck"))
    refusals = {
        "test best.pth --data ducks": "mismatch",
        "test best.pth --data seen": "leak",
        "test notes.txt": "damaged",
        "predict notes.txt pen.png --out birds": "damaged",
        "export notes.txt --out hens.onnx": "damaged",
        "export missing --out hens.onnx": "not_found",
        "explain run --images missing.png": "not_found",
        "train --data missing --cfg-options train_cfg.max_iters=2": "not_found",
        "train missing --data seen": "not_found",
        "train --data seen --work-dir run": "exists",
        "reproduce missing": "not_found",
        "reproduce preening --table 99": "unknown_name",
        "reproduce preening --data missing": "not_found",
    }
    lines = json.dumps([line.split() for line in refusals])
    output = subprocess.check_output([sys.executable, "-c", REFUSE_EACH, lines], cwd=tmp_path, text=True)
    found = dict(zip(refusals, json.loads(output), strict=True))
    assert found == {line: [code, False] for line, code in refusals.items()}


def test_the_engine_leaves_out_what_no_mask_model_needs_and_python_as_it_was():
    subprocess.run([sys.executable, "-c", IMPORT_ENGINE], check=True)
