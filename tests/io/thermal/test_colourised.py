import cv2
import numpy as np
import pytest
from PIL import Image

from mmhen.imaging.colour_bar import find_bars
from mmhen.imaging.palette import named_palette
from mmhen.imaging.zones import Zone
from mmhen.io.image import read_image
from mmhen.io.thermal import (
    Reference,
    ThermalOptions,
    ThermalReader,
    bar_labels,
    overlay,
    read_thermal,
    reasons,
)
from mmhen.io.thermal.bar_labels import parse_label
from mmhen.io.thermal.ocr import Text
from mmhen.io.thermal.state import ReaderState
from mmhen.io.video.writer import VideoWriter

needs_ocr = pytest.mark.skipif(not overlay.has_ocr(), reason="the ocr extra is not installed")


@pytest.fixture
def read(tmp_path):
    def frame_of(pixels, suffix=".png", **options):
        Image.fromarray(pixels).save(path := tmp_path / f"frame{suffix}", quality=80)
        (frame,) = read_thermal(path, ThermalOptions(**options))
        return frame

    return frame_of


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setattr(overlay, "has_ocr", lambda: False)


def write_video(path, pictures):
    with VideoWriter(path, pictures[0].shape[:2]) as writer:
        for number, pixels in enumerate(pictures):
            writer.write(pixels, number / 25)
    return path


@needs_ocr
def test_the_ranges_of_real_hens_are_read_where_both_labels_are_clear(real_data):
    first, second, _ = (next(read_thermal(path)) for path in sorted((real_data / "thermal_hens").iterdir()))
    assert (first.range_c, second.range_c) == ((32.0, 42.7), (31.9, 42.7))
    assert (first.method, first.calibrated) == ("estimated", False)
    assert np.isnan(first.celsius[8:20, 20:190]).all(), "the clock"


@needs_ocr
def test_a_real_label_that_is_half_black_on_a_dark_ground_is_refused_until_the_range_is_given(real_data):
    path = sorted((real_data / "thermal_hens").iterdir())[2]
    (frame,) = read_thermal(path)
    assert frame.celsius is None
    assert frame.reason in (reasons.no_labels(), reasons.unreadable_label())
    (frame,) = read_thermal(path, ThermalOptions(range=(29.2, 41.2)))
    assert frame.range_c == (29.2, 41.2)
    assert 36 < np.nanpercentile(frame.celsius, 99) <= 41.2


@needs_ocr
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("ends", [(18.0, 41.0), (17.5, 42.3), (19.9, 39.8)])
def test_clear_labels_must_be_read(read, scene, camera, ends, suffix):
    frame = read(camera(scene, *ends), suffix)
    assert frame.range_c == ends
    assert frame.celsius[56:64, 86:94].mean() == pytest.approx(38, abs=0.4)


@needs_ocr
@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (("", "41.0"), reasons.no_labels),
        (("18.0", "410"), reasons.unreadable_label),
        (("41.0", "18.0"), reasons.unreadable_label),
        (("64.4", "99.8"), reasons.no_unit),
    ],
)
def test_doubtful_labels_must_be_refused(read, scene, camera, labels, reason):
    frame = read(camera(scene, labels=labels))
    assert frame.celsius is None
    assert frame.reason == reason()


@needs_ocr
def test_reading_from_a_saved_state_gives_the_frames_of_an_unbroken_reading(tmp_path, scene, camera):
    """The labels are misread, hidden, and then jump for long enough to be confirmed."""
    labels = [None] * 2 + [("15.0", "49.0"), None] + [("", "44.0")] * 7 + [None] * 2 + [("15.0", "49.0")] * 5
    with VideoWriter(path := tmp_path / "a.mp4", scene.shape) as writer:
        for number, pair in enumerate(labels):
            writer.write(camera(scene, 15, 44, pair), number)
    options = ThermalOptions(reference=Reference(Zone(60, 90, 8, 8), 30))
    unbroken = list(ThermalReader(options).read_with_state(path))
    assert {None, reasons.labels_jumped(), reasons.unreadable_label()} <= {one.reason for one, _ in unbroken}
    for last in (1, 5, 9, 14):
        state = ReaderState.from_bytes(unbroken[last][1].to_bytes())
        resumed = ThermalReader(options).read_with_state(path, after=state)
        for (frame, after), (expected, expected_after) in zip(resumed, unbroken[last + 1 :], strict=True):
            assert (frame.index, frame.time_s, frame.reason) == (
                expected.index,
                expected.time_s,
                expected.reason,
            )
            np.testing.assert_array_equal(frame.celsius, expected.celsius)
            assert after.to_bytes() == expected_after.to_bytes()


def test_after_a_seek_the_frames_keep_their_numbers(tmp_path, scene, camera, without_ocr):
    path = write_video(tmp_path / "a.mp4", [camera(scene + number / 600) for number in range(600)])
    reader = ThermalReader(ThermalOptions(range=(18, 41)), sample_fps=2)
    unbroken = list(reader.read_with_state(path))
    resumed = [frame for frame, _ in reader.read_with_state(path, after=unbroken[-5][1])]
    assert [(one.index, one.time_s) for one in resumed] == [
        (one.index, one.time_s) for one, _ in unbroken[-4:]
    ]


@needs_ocr
def test_a_spots_temperature_beside_a_bar_is_not_its_label(real_data):
    (frame,) = read_thermal(real_data / "radiometric" / "hti_p1.jpg")
    assert frame.celsius is None
    assert frame.reason == reasons.no_labels()


@needs_ocr
def test_the_herons_head_is_at_least_the_top_of_its_bar(real_data, read):
    (truth,) = read_thermal(real_data / "radiometric" / "IR_2412.jpg")
    frame = read(truth.pixels)
    assert frame.range_c == (22.9, 30.2)
    assert frame.at_least[150:210, 320:400][truth.celsius[150:210, 320:400] > 32].mean() > 0.95
    assert np.nanmedian(np.abs(frame.celsius - truth.celsius)) < 0.1


@needs_ocr
def test_a_radiometric_picture_calibrates_its_own_uneven_colours(real_data, read):
    (truth,) = read_thermal(path := real_data / "radiometric" / "flying_fox_e60bx.jpg")
    errors = [
        np.nanmedian(np.abs(read(truth.pixels, calibrate=c).celsius - truth.celsius)) for c in (None, path)
    ]
    assert errors[0] > 1.5 and errors[1] < 0.2


@needs_ocr
def test_a_level_bar_in_fahrenheit_gives_celsius(real_data, read):
    frame = read(read_image(real_data / "radiometric" / "ducks_i7.jpg"))
    assert frame.range_c == pytest.approx((7.22, 17.78), abs=0.01)


@needs_ocr
def test_each_frame_has_its_own_range_and_a_bad_label_has_none(tmp_path, scene, camera, monkeypatch):
    ranges = [(18, 41), (18, 41), (18.3, 40.6), (15, 44)]
    bad = [("15.0", "49.0"), ("15.0", "440"), ("", "44.0")]
    pictures = [camera(scene, *ends) for ends in ranges] + [camera(scene, 15, 44, labels) for labels in bad]
    reads = []
    read_line = bar_labels.read_line
    monkeypatch.setattr(bar_labels, "read_line", lambda crop: reads.append(1) or read_line(crop))
    frames = []
    counts = []
    for frame in read_thermal(write_video(tmp_path / "a.mp4", [*pictures, camera(scene, 15, 44)])):
        frames.append(frame)
        counts.append(len(reads))
    assert [frame.range_c for frame in frames] == [*ranges, None, None, None, (15, 44)]
    assert counts[1] == counts[0], "an unchanged label is not read again"
    for frame in frames[:4]:
        assert frame.celsius[56:64, 86:94].mean() == pytest.approx(38, abs=0.4)
        assert np.isnan(frame.celsius[30:44, 172:232]).all()


@needs_ocr
def test_a_speck_that_passes_for_a_minus_sign_gives_no_temperatures(read, scene, camera, monkeypatch):
    read_line = bar_labels.read_line
    monkeypatch.setattr(bar_labels, "read_line", lambda crop: (read_line(crop)[0].replace("18", "-18"), 1))
    assert read(camera(scene)).reason == reasons.implausible_range()


@needs_ocr
def test_a_true_minus_sign_is_read(real_data, read):
    assert read(read_image(real_data / "radiometric" / "roof_e30bx.jpg")).range_c == (-5.5, 12.6)


def test_without_the_extra_the_message_names_it_and_a_fixed_range_works(read, scene, camera, without_ocr):
    assert read(camera(scene)).reason == reasons.no_ocr()
    frame = read(camera(scene), ".jpg", range=(18, 41))
    assert np.nanmedian(np.abs(frame.celsius - scene)) < 0.2
    assert not frame.at_least[:, :165].any()


def test_a_head_hotter_than_the_bar_is_at_least_its_top(read, scene, camera, without_ocr):
    frame = read(camera(scene, 21, 35), ".jpg", range=(21, 35))
    assert frame.at_least[56:64, 86:94].all() and not frame.at_least[85:110, 50:80].any()
    assert frame.at_most[:20, :20].all()
    assert frame.celsius[60, 90] <= 35


def test_a_white_cross_hair_is_no_hot_spot(read, scene, without_ocr):
    grey = np.interp(scene, (18, 41), (0, 255)).round().astype(np.uint8)
    cv2.drawMarker(grey, (160, 40), 255, cv2.MARKER_CROSS, 15, 2)
    frame = read(grey, palette="white-hot", range=(18, 41))
    assert np.nanmax(frame.celsius) == pytest.approx(38, abs=0.1)


def test_a_small_sharp_head_is_not_taken_for_writing(read, camera, without_ocr):
    celsius = np.full((180, 240), 20, np.float32)
    celsius[60:68, 90:98] = 39
    assert read(camera(celsius), range=(18, 41)).celsius[60:68, 90:98] == pytest.approx(39, abs=0.2)


def test_a_black_panel_is_not_the_cold_end_of_the_bar(scene, camera):
    pixels = camera(scene)
    panel = np.zeros((180, 240, 3), np.uint8)
    panel[:, :205] = pixels[:, :205]
    panel[30:150, 218:230] = pixels[30:150, 218:230]
    assert find_bars(panel)[0].zone == pytest.approx((218, 30, 12, 120), abs=2)


def test_a_scene_without_a_bar_and_a_photo_with_one_are_refused(read, scene, camera, without_ocr):
    assert read(camera(scene)[:, :160], range=(18, 41)).reason == reasons.no_bar()
    photo = camera(scene)
    photo[:, :200] = (40, 160, 60)
    assert read(photo, range=(18, 41)).reason == reasons.colours_off_the_bar()


@pytest.mark.parametrize("near", [None, Zone(215, 26, 18, 128), Zone(220, 33, 8, 114)])
def test_a_bar_is_found_to_the_pixel_even_from_a_rough_box(scene, camera, near):
    assert find_bars(camera(scene), near)[0].zone == (218, 30, 12, 120)


def test_a_calibration_of_uneven_colours_holds_for_its_own_view_alone(
    tmp_path, read, scene, camera, without_ocr
):
    scene = scene + np.linspace(0, 4, 180, dtype=np.float32)[:, None]
    Image.fromarray(camera(scene, gamma=0.6)).save(tmp_path / "known.png")
    np.save(tmp_path / "known.npy", scene)
    options = {"range": (18, 41), "calibrate": tmp_path / "known.npy"}
    frame = read(camera(scene + 0.5, gamma=0.6), **options)
    assert frame.calibrated and np.nanmedian(np.abs(frame.celsius - scene - 0.5)) < 0.1
    assert read(camera(scene[::-1], gamma=0.6), **options).reason == reasons.other_scene()
    assert (
        read(camera(scene, gamma=0.6, colours=cv2.COLORMAP_JET), **options).reason == reasons.other_palette()
    )


@pytest.mark.parametrize(("words", "value"), [("•17.5", 17.5), ("•7.5", None), ("-7.5", -7.5)])
def test_a_speck_before_a_label_is_passed_over_unless_it_could_be_a_sign(words, value):
    assert getattr(parse_label(words), "value", None) == value


def test_a_row_of_birds_that_reads_as_a_word_keeps_its_temperatures(monkeypatch, scene, camera):
    texts = [Text("0000", 0.9, Zone(30, 50, 120, 70)), Text("CAM 3", 0.9, Zone(5, 5, 50, 14))]
    monkeypatch.setattr(overlay, "has_ocr", lambda: True)
    monkeypatch.setattr(overlay, "find_texts", lambda _: texts)
    covered = overlay.find_overlay(camera(scene), ThermalOptions(range=(18, 41)), "a").covered
    assert (covered[90, 70], covered[10, 20]) == (False, True)


@pytest.mark.parametrize(("palette", "colour"), [("jet", (255, 0, 0)), ("inferno", (255, 255, 0))])
def test_a_coloured_cross_is_no_temperature_but_a_hot_spot_is(read, without_ocr, palette, colour):
    levels = np.full((120, 160), 110, np.uint8)
    cv2.circle(levels, (120, 60), 6, 225, -1)
    pixels = named_palette(palette).colours.astype(np.uint8)[levels]
    cv2.drawMarker(pixels, (40, 60), colour, cv2.MARKER_CROSS, 14, 2)
    celsius = read(pixels, palette=palette, range=(0, 25.5)).celsius
    assert np.nanmax(celsius[:, :80]) == pytest.approx(11, abs=0.5)
    assert celsius[60, 120] == pytest.approx(22.5, abs=0.5)
