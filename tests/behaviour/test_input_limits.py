"""The readers of MOT text, BORIS files and sheets: any bytes give a result or a refusal, and quickly."""

import gzip
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmhen.errors import InputError
from mmhen.io.boris.project import read_boris
from mmhen.io.labels.zones import read_zones
from mmhen.io.mot.text import MotFile
from mmhen.recordings.sheet import read_sheet

PROJECT = {
    "behaviors_conf": {"0": {"code": "preen", "type": "State event"}},
    "observations": {
        "am": {
            "type": "MEDIA",
            "time offset": 1,
            "file": {"1": ["a.mp4"]},
            "media_info": {"length": {"a.mp4": 60}},
            "events": [[2, "Ada", "preen", "", ""], [30, "Ada", "preen", "", ""]],
        }
    },
}
EXPORT = (
    "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Start (s),Stop (s)\n"
    "am,player #1:a.mp4;b.mp4,1,60;30,Ada,preen,2.5,30\n"
)
PIECES = [
    b"",
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"-",
    b"e99",
    b"9" * 30,
    b"NaN",
    b"[]",
    b"null",
    b":",
]
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.sampled_from(PIECES)), max_size=3)


def check_mot(path):
    assert all(np.isfinite(block.boxes).all() for block in MotFile(path, 5, 10).frames())


def check_boris(path):
    assert all(np.isfinite(event.start_s) for own in read_boris(path) for event in own.events)


def check_sheet(path):
    assert all(row.file and (row.birds or 1) > 0 for row in read_sheet(path))


@pytest.mark.parametrize(
    ("check", "sample"),
    [
        (check_mot, "frame,id,x,y,w,h,score,class\n1,7,10,20,30,40.5,0.9,0\n3,7,11,20,30,40,0.8,1\n"),
        (check_boris, json.dumps(PROJECT)),
        (check_boris, EXPORT),
        (
            check_sheet,
            "file,pen,start,birds,diet\na.mp4,1,2025-03-14 06:30:00,30,oats\nb,2,14.3.25 6:30,9,\n",
        ),
    ],
    ids=["MOT", "project", "export", "sheet"],
)
@settings(max_examples=100)
@given(EDITS)
def test_any_file_gives_a_result_or_a_refusal(tmp_path_factory, check, sample, edits):
    content = bytearray(sample.encode())
    for place, length, piece in edits:
        content[place % len(content) : place % len(content) + length] = piece
    (path := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_bytes(content)
    with suppress(InputError):
        check(path)


def many_zones():
    shapes = [{"label": f"z{n}", "shape_type": "rectangle", "points": [[0, 0], [5, 5]]} for n in range(101)]
    return json.dumps({"shapes": shapes, "imageHeight": 9, "imageWidth": 9})


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.txt", lambda: "1,1,0,0,5,5\n49000000,1,0,0,5,5\n", None),
        ("a.txt", lambda: "1,-1,0,0,5,5\n" * 3001, "3,000"),
        ("a.txt", lambda: "".join(f"{n},1,0,0,5,5,1,{n}\n" for n in range(101)), 100),
        ("a.txt", lambda: "1," * 30_000, "50,000"),
        ("a.boris.gz", lambda: '{"a":[' + "[]," * 500_000 + "0]}", "500,000"),
        ("a.boris.gz", lambda: " " * 50_000_001, 50),
        ("a.boris", lambda: '{"a":' * 100_000, None),
        ("a.tsv", lambda: "Behavior\tStart (s)\tStop (s)\n" + "a\t1\t2\n" * 500_000, "500,000"),
        ("a.csv", lambda: ",".join(["file", *map(str, range(999))]) + "\na" * 5001, "5,000,000"),
        ("a.json", many_zones, 100),
    ],
)
def test_a_small_file_cannot_ask_for_much(tmp_path, name, content, limit, refused):
    readers = {
        ".txt": lambda path: MotFile(path, 25),
        ".csv": read_sheet,
        ".json": lambda path: read_zones(path, None),
    }
    text = content().encode()
    (path := tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    with refused("too_large", path=path, naming=limit):
        readers.get(path.suffix, read_boris)(path)
