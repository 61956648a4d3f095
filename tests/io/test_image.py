import io
import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mmhen.errors import InputError
from mmhen.io.image import image_size, read_image

GREY = np.arange(0, 256, 17, dtype=np.uint8).reshape(2, 8)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_every_kind_of_byte_image_reads_as_the_same_colours(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "鸡 é.PNG")
    assert (read_image(tmp_path / "鸡 é.PNG") == GREY[..., None]).all()


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
def test_sixteen_bit_counts_are_stretched_not_wrapped_or_clipped(tmp_path, suffix):
    Image.fromarray(GREY.astype(np.uint16) * 2 + 6700).save(tmp_path / f"counts{suffix}")
    assert (read_image(tmp_path / f"counts{suffix}")[..., 0] == GREY).all()


@pytest.mark.parametrize("name", ["photo.jpg", "photo.tif"])
def test_a_photo_with_an_exif_rotation_is_read_upright(tmp_path, name):
    stored = np.zeros((16, 32), np.uint8)
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # a viewer turns it a quarter clockwise
    Image.fromarray(stored).save(tmp_path / name, exif=exif)
    upright = read_image(tmp_path / name)
    assert upright.shape[:2] == image_size(tmp_path / name) == (32, 16)
    assert upright[:8, 8:].min() > 200


def test_a_truncated_image_is_refused_by_name(tmp_path, refused):
    path = tmp_path / "cut.jpg"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:900])
    with refused("unreadable", path=path):
        read_image(path)


def encoded(kind, **options):
    pixels = np.random.default_rng(0).integers(1, 256, (32, 48, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return bytearray(file.getvalue())


def png_that_states(width, height):
    data = encoded("PNG")
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return data


def tiff_that_states(height):
    tag = struct.pack("<HHI", 257, 4, 1)
    return encoded("TIFF").replace(tag + struct.pack("<I", 32), tag + struct.pack("<I", height))


def webp_that_states(width, height):
    data = encoded("WEBP")
    data[26:30] = struct.pack("<HH", width, height)
    return data


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (png_that_states(48, 64), "unreadable"),
        (tiff_that_states(64), "unreadable"),
        (webp_that_states(48, 64), "unreadable"),
        (png_that_states(1, 70_000_000), "too_large"),
        (encoded("EPS"), "unreadable"),
    ],
    ids=["short PNG", "short TIFF", "short WebP", "thin", "PostScript"],
)
def test_a_file_that_is_not_what_it_claims_is_refused(tmp_path, data, code, refused):
    (tmp_path / "a.jpg").write_bytes(data)
    with refused(code, path=tmp_path / "a.jpg"):
        read_image(tmp_path / "a.jpg")


def test_too_many_pixels_are_refused_from_the_header_without_pillows_warning(tmp_path):
    (tmp_path / "a.png").write_bytes(png_that_states(10_000, 10_000))
    program = """
import sys
from mmhen.errors import InputError
from mmhen.io.image import image_size
try:
    image_size(sys.argv[1])
except InputError as error:
    print(error.code)
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path / "a.png"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("too_large\n", "")


def test_floats_at_both_ends_of_their_range_are_stretched_too(tmp_path):
    Image.fromarray(np.array([[-3e38, 3e38, np.nan]], np.float32)).save(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 255, 0]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@settings(max_examples=300)
@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP", "BMP"]),
    st.dictionaries(st.integers(0, 250), st.integers(0, 255), max_size=4),
)
def test_any_damage_gives_an_image_of_the_stated_size_or_a_refusal(kind, changes):
    data = encoded(kind)
    for place, byte in changes.items():
        data[place] = byte
    with suppress(InputError):
        assert read_image(io.BytesIO(data)).shape == (*image_size(io.BytesIO(data)), 3)
