"""Whatever a thermal file holds, it is read or refused in one line."""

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
        assert error.problems[0].path == path and "\n" not in str(error)
    else:
        assert all(frame.reason or not np.isinf(frame.celsius).any() for frame in frames)


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("a.npy", lambda: claim(10**5, 10**5), "unreadable"),
        ("a.png", lambda: drawn(claim(10**5, 10**5)), "unreadable"),
        ("a.png", lambda: drawn(claim(4000, 4000) + bytes(64 * 10**6)), "unreadable"),
        ("a.png", lambda: drawn(b"".join(npy(SMALL, SMALL, SMALL, 1.0))), "unreadable"),
        ("a.png", lambda: image(np.zeros((5000, 5000), np.uint16), "PNG"), "too_large"),
        ("a.csv", lambda: b"1\n" * 10**6, "unreadable"),
        ("a.csv", lambda: b"," * 10**6, "unreadable"),
    ],
)
def test_a_small_file_cannot_ask_for_much_memory(refused, tmp_path, name, content, code):
    (path := tmp_path / name).write_bytes(content())
    tracemalloc.start()
    try:
        with refused(code, path=path):
            next(read_thermal(path, ThermalOptions(counts="lepton")))
        assert tracemalloc.get_traced_memory()[1] < 30 * 10**6
    finally:
        tracemalloc.stop()


def test_a_flir_frame_without_pixels_or_without_a_part_is_refused(refused, tmp_path, fff, flir_jpeg, scene):
    (path := tmp_path / "a.seq").write_bytes(fff(SMALL[:0]))
    with refused("unsupported", path=path, naming="16×0"):
        next(read_thermal(path))
    content = flir_jpeg(path := tmp_path / "a.jpg", scene, GREY).read_bytes()
    path.write_bytes(content[:2] + content[4 + struct.unpack_from(">H", content, 4)[0] :])
    with refused("unreadable", path=path):
        next(read_thermal(path))


def test_a_mark_for_no_data_is_no_temperature(tmp_path):
    values = SMALL.copy()
    values[0, :3] = -9999, np.finfo(np.float32).min, 65535
    np.save(path := tmp_path / "a.npy", values)
    assert np.array_equal(np.isnan(next(read_thermal(path)).celsius), values != SMALL)
