import json
import os
import shutil
from pathlib import Path

import pytest

from mmhen.workflows.prepare import prepare


def without_a_bird(text):
    lines = text.splitlines(keepends=True)
    return "".join(lines[:-3] + lines[-2:])


@pytest.mark.parametrize("correct", [without_a_bird, lambda text: json.dumps(json.loads(text))])
def test_corrected_labels_of_the_first_release_stay_in_a_copy_without_times(tmp_path, refused, correct):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    path = tmp_path / "data/annotations/train.json"
    path.write_text(correct(path.read_text()))
    for file in (tmp_path / "data").rglob("*"):
        os.utime(file, (1000, 1000))
    with refused("user_file", path=path):
        prepare(tmp_path / "labelme/via.json", tmp_path / "data", overwrite=True)
