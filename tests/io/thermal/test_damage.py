"""Whatever a thermal file holds, it is read or refused in one line."""

import gzip
import io
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from mmhen.errors import InputError
from mmhen.io.thermal import ThermalOptions, read_thermal
from mmhen.structures import Mask, Size
from mmhen.temperature import readings

SMALL = (20 + np.add.outer(np.arange(12), np.arange(16)) / 2).astype(np.float32)
GREY = (7 * SMALL).astype(np.uint8)
PIECES = st.binary(max_size=4) | st.sampled_from(
    [b"\0\0", b"\xff\xff", b"(", b",", b"\n", b'"', b"-", b"9" * 20, b"null", b"[]"]
)
EDITS = st.lists(st.tuples(st.integers(0, 150) | st.integers(0, 3000), PIECES), min_size=1, max_size=3)
fuzzing = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


def damaged(content, edits):
    content = bytearray(content)
    for place, piece in edits:
        content[(start := place % len(content)) : start + len(piece)] = piece
    return bytes(content)


def npy(*arrays):
    for array in arrays:
        np.save(stream := io.BytesIO(), array)
        yield stream.getvalue()


def image(values, kind, **saving):
    Image.fromarray(values).save(stream := io.BytesIO(), kind, **saving)
    return stream.getvalue()


def drawn(arrays):
    (chunks := PngImagePlugin.PngInfo()).add(b"mmHn", b"\x01" + zlib.compress(arrays))
    return image(GREY, "PNG", pnginfo=chunks)


def claim(*shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


@pytest.fixture
def sound(tmp_path, fff, flir_jpeg):
    return {
        "a.seq": fff(SMALL) + fff(SMALL),
        "a.jpg": flir_jpeg(tmp_path / "a.jpg", SMALL, GREY).read_bytes(),
        "a.tif": image(SMALL, "TIFF"),
        "a.csv": "\n".join(";".join(map(str, row)) for row in SMALL).encode(),
        "a.npy": next(npy(SMALL)),
        "a.png": b"".join(npy(SMALL, SMALL > 30, SMALL < 0, np.datetime64("2025-03-14", "ms"))),
    }


@pytest.mark.parametrize("name", ["a.seq", "a.jpg", "a.tif", "a.csv", "a.npy", "a.png"])
@fuzzing
@given(edits=EDITS)
def test_a_damaged_file_gives_temperatures_or_one_line(tmp_path, sound, name, edits):
    content = damaged(sound[name], edits)
    (path := tmp_path / name).write_bytes(drawn(content) if name == "a.png" else content)
    try:
        frames = list(read_thermal(path, grey_range=(10, 45)))
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert all(frame.reason or not np.isinf(frame.celsius).any() for frame in frames)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", lambda: claim(10**5, 10**5), "shape"),
        ("a.png", lambda: drawn(claim(10**5, 10**5)), "damaged"),
        ("a.png", lambda: drawn(claim(4000, 4000) + bytes(64 * 10**6)), "damaged"),
        ("a.png", lambda: drawn(b"".join(npy(SMALL, SMALL, SMALL, 1.0))), "damaged"),
        ("a.png", lambda: image(np.zeros((5000, 5000), np.uint16), "PNG"), "4096 pixels a side"),
        ("a.csv", lambda: b"1\n" * 10**6, "lines"),
        ("a.csv", lambda: b"," * 10**6, "characters"),
    ],
)
def test_a_small_file_cannot_ask_for_much_memory(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            next(read_thermal(path, ThermalOptions(counts="lepton")))
        assert tracemalloc.get_traced_memory()[1] < 30 * 10**6
    finally:
        tracemalloc.stop()


def test_a_flir_frame_without_pixels_or_without_a_part_is_refused(tmp_path, fff, flir_jpeg, scene):
    (path := tmp_path / "a.seq").write_bytes(fff(SMALL[:0]))
    with pytest.raises(InputError, match="is 16×0"):
        next(read_thermal(path))
    content = flir_jpeg(path := tmp_path / "a.jpg", scene, GREY).read_bytes()
    path.write_bytes(content[:2] + content[4 + struct.unpack_from(">H", content, 4)[0] :])
    with pytest.raises(InputError, match="a part is missing"):
        next(read_thermal(path))


def test_a_mark_for_no_data_is_no_temperature(tmp_path):
    values = SMALL.copy()
    values[0, :3] = -9999, np.finfo(np.float32).min, 65535
    np.save(path := tmp_path / "a.npy", values)
    assert np.array_equal(np.isnan(next(read_thermal(path)).celsius), values != SMALL)


@fuzzing
@given(edits=EDITS)
def test_damaged_readings_are_read_or_named(tmp_path, edits):
    view = dict.fromkeys(readings.VIEW_COLUMNS, 12) | {"clock": None}
    outline = readings.Outline(Mask.from_pixels(SMALL[:, :12] > 25), (1, 1, 4, 4))
    shelf = readings.Shelf(tmp_path)
    shelf.put(0, readings.Part(1, [view], [dict.fromkeys(readings.BIRD_COLUMNS, 0)], [outline]))
    (path,) = shelf.parts
    path.write_bytes(gzip.compress(damaged(gzip.decompress(path.read_bytes()), edits)))
    try:
        views, birds = readings.read_parts([path])
        readings.read_outlines(path, birds.place, Size(12, 12))
    except InputError as error:
        assert "is damaged" in str(error)
    else:
        assert birds["view"].isin(views.index).all()
