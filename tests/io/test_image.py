import numpy as np
import pytest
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


def test_a_photo_with_an_exif_rotation_is_read_upright(tmp_path):
    stored = np.zeros((16, 32), np.uint8)
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # a viewer turns it a quarter clockwise
    Image.fromarray(stored).save(tmp_path / "photo.jpg", exif=exif)
    upright = read_image(tmp_path / "photo.jpg")
    assert upright.shape[:2] == image_size(tmp_path / "photo.jpg") == (32, 16)
    assert upright[:8, 8:].min() > 200


def test_a_truncated_image_is_refused_by_name(tmp_path):
    path = tmp_path / "cut.jpg"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=r"cut\.jpg: cannot be read as an image"):
        read_image(path)
