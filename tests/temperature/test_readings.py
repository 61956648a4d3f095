import gzip

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmhen.errors import InputError
from mmhen.structures import Mask, Size
from mmhen.temperature import readings

PIECES = st.binary(max_size=4) | st.sampled_from(
    [b"\0\0", b"\xff\xff", b"(", b",", b"\n", b'"', b"-", b"9" * 20, b"null", b"[]"]
)
EDITS = st.lists(st.tuples(st.integers(0, 150) | st.integers(0, 3000), PIECES), max_size=3)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=EDITS)
def test_damaged_readings_are_read_or_named(tmp_path, edits):
    view = {name: "a" if kind is str else 12 for name, kind in readings.VIEW_COLUMNS.items()} | {
        "clock": None,
        "facts": "[true,1,0,90,12]",
    }
    outline = readings.Outline(Mask.from_pixels(np.tri(12, dtype=bool)), (1, 1, 4, 4))
    path = tmp_path / "chunk.json.gz"
    readings.write_readings(
        path, [readings.FrameReadings([view], [dict.fromkeys(readings.BIRD_COLUMNS, 0)], [outline])]
    )
    content = bytearray(gzip.decompress(path.read_bytes()))
    for place, piece in edits:
        start = place % len(content)
        content[start : start + len(piece)] = piece
    path.write_bytes(gzip.compress(content))
    try:
        readings.read_status(path)
        views, birds, _ = readings.read_readings(path)
        readings.read_outlines(path, birds.index, Size(12, 12))
    except InputError as error:
        assert edits
        assert (error.code, error.problems[0].path) in (("damaged", path), ("newer_version", path))
    else:
        assert birds["view"].isin(views.index).all()
