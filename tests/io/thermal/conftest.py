import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image

R1 = 21106.77
R2 = 0.012545258
B = 1501.0
OFFSET = -7340


@pytest.fixture
def scene():
    """A floor from 20 to 26 °C, and a bird of 30 °C whose head, at row 60 and column 90, has 38."""
    rows, columns = np.indices((180, 240), dtype=np.float32)
    celsius = 20 + rows / 45 + columns / 120
    celsius[np.hypot(rows - 90, columns - 70) < 34] = 30
    celsius[np.hypot(rows - 60, columns - 90) < 11] = 38
    return cv2.GaussianBlur(celsius, (0, 0), 1.5)


@pytest.fixture
def camera():
    """Colours with a bar at 218,30,12,120, and its labels on the left."""

    def picture(celsius, low=18.0, high=41.0, labels=None, gamma=1.0, colours=cv2.COLORMAP_INFERNO):
        shares = np.clip((celsius - low) / (high - low), 0, 1) ** gamma
        shares[30:150, 218:230] = np.linspace(1, 0, 120)[:, None]
        pixels = cv2.applyColorMap((255 * shares).round().astype(np.uint8), colours)[..., ::-1].copy()
        cv2.rectangle(pixels, (217, 29), (230, 150), (128, 128, 128))
        for words, row in zip(labels or (f"{low:.1f}", f"{high:.1f}"), (150, 42), strict=True):
            cv2.putText(
                pixels,
                words,
                (172, row),
                cv2.FONT_HERSHEY_DUPLEX,
                0.55,
                (255, 255, 255),
                1,
                cv2.LINE_AA,
            )
        return pixels

    return picture


@pytest.fixture
def fff():
    """One FLIR frame of a black body at no distance, by Planck's law."""

    def frame(celsius, utc_ms=1_717_243_200_000, order="<"):
        signal = R1 / (R2 * (np.exp(B / (celsius.astype(float) + 273.15)) - 1)) - OFFSET
        raw = struct.pack("<3H26x", 2, *celsius.shape[::-1]) + signal.round().astype("<u2").tobytes()
        info = bytearray(1200)
        struct.pack_into("<H30x6f4xf", info, 0, 2, 1, 0, 293.15, 293.15, 293.15, 1, 0.5)
        struct.pack_into("<3f12x5f", info, 0x58, R1, B, 1, 0.006569, 0.01262, -0.002276, -0.00667, 1.9)
        struct.pack_into("<2f", info, 0x98, 333.15, 233.15)
        struct.pack_into("<if", info, 0x308, OFFSET, R2)
        struct.pack_into("<IIh", info, 0x384, *divmod(utc_ms, 1000), -120)
        entries = [(32, 128, len(info)), (1, 128 + len(info), len(raw))]
        directory = b"".join(struct.pack(f"{order}H10x2I12x", *entry) for entry in entries)
        return struct.pack(f"{order}4s16x3I32x", b"FFF", 100, 64, 2) + directory + info + raw

    return frame


@pytest.fixture
def flir_jpeg(fff):
    def write(path, celsius, picture, **saving):
        stream = io.BytesIO()
        records = fff(celsius, order=">")
        Image.fromarray(picture).save(stream, "JPEG", quality=95, **saving)
        parts = [records[start : start + 60_000] for start in range(0, len(records), 60_000)]
        segments = b"".join(
            struct.pack(">2H5s3B", 0xFFE1, len(part) + 10, b"FLIR", 1, number, len(parts) - 1) + part
            for number, part in enumerate(parts)
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(stream.getvalue()[:2] + segments + stream.getvalue()[2:])
        return path

    return write
