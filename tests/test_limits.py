"""Input past a limit is refused before it is worked on: here the memory would not suffice for that."""

import json

import pytest
from PIL import Image

CAP = 700 * 2**20
TRIANGLE = {"label": "hen", "points": [[0, 0], [30_000, 0], [0, 30_000]]}


def labelme(folder, **fields):
    content = {"imagePath": "a.png", "shapes": [TRIANGLE]} | fields
    (folder / "a.json").write_text(json.dumps(content))


def sound(folder):
    Image.new("RGB", (64, 48)).save(folder / "a.png")
    labelme(folder)


def vast_image(folder):
    Image.new("1", (12_000, 12_000)).save(folder / "a.png")
    labelme(folder)


def vast_stated_size(folder):
    labelme(folder, imageHeight=30_000, imageWidth=30_000)


def long_label_file(folder):
    with (folder / "a.json").open("wb") as file:
        file.truncate(2 * CAP)


def deep_nesting(folder):
    (folder / "a.json").write_text('{"shapes": ' + "[" * 10**6 + "]" * 10**6 + "}")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("make", [sound, vast_image, vast_stated_size, long_label_file, deep_nesting])
def test_under_a_cap_on_memory(make, tmp_path, mmhen, mmhen_process, monkeypatch):
    # Each thread of these libraries sets memory aside, so that the cap would depend on the cores.
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM":
        monkeypatch.setenv(name, "1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    make(tmp_path / "in")
    arguments = ("convert", "in", "--to", "labelme", "--out", "out")
    capped = mmhen_process(*arguments, memory_bytes=CAP)
    assert capped.status == (0 if make is sound else 2), capped.err
    assert (tmp_path / "out").exists() == (make is sound)
    assert "Traceback" not in capped.err
    if make is not sound:
        # The cause is the limit, and not a lack of memory, if it is the same without the cap.
        free = mmhen(*arguments)
        assert free.codes == ["too_large"]
        assert free.problems[0] in capped.err
