from datetime import datetime

import cv2
import numpy as np
import pytest
from PIL import Image

from mmhen.imaging.zones import Zone
from mmhen.io.thermal import Reference, ThermalOptions, read_thermal, reasons
from mmhen.io.thermal.stills import OTHER_VIEW
from mmhen.recordings.media import find_media
from mmhen.structures import Mask

MATRIX = 20 + np.arange(12 * 40).reshape(12, 40) / 40


def read(path, **options):
    (frame,) = read_thermal(path, ThermalOptions(**options))
    return frame


@pytest.mark.parametrize(
    ("picture", "export", "delimiter", "emissivity", "within"),
    [
        ("ducks_i7", "ducks_i7", "\t", None, 0.1),
        ("flying_fox_e60bx", "flying_fox_e60bx", "\t", None, 0.1),
        ("floor_e60", "floor_e60", "\t", None, 0.1),
        ("roof_e30bx", "roof_e30bx", "\t", None, 0.1),
        ("iguana_sc660", "iguana_researchir_E0.96", ";", None, 0.1),
        ("iguana_sc660", "iguana_thermacam_E0.90", ",", 0.9, 0.3),
    ],
)
def test_flir_pictures_agree_with_flirs_exports(real_data, picture, export, delimiter, emissivity, within):
    theirs = np.loadtxt(real_data / "radiometric" / f"{export}.csv", delimiter=delimiter)
    ours = read(real_data / "radiometric" / f"{picture}.jpg", emissivity=emissivity)
    assert np.abs(ours.celsius - theirs)[theirs > -40].mean() < within
    assert (ours.method, ours.calibrated) == ("radiometric", True)
    assert read(real_data / "radiometric" / f"{export}.csv").celsius == pytest.approx(theirs, abs=1e-4)


def test_a_real_sequence_and_an_unscaled_tiff(refused, real_data):
    frames = list(read_thermal(real_data / "radiometric" / "SampleSEQ.seq"))
    assert [(frame.time_s, frame.celsius.shape) for frame in frames] == [(0, (480, 640)), (3.967, (480, 640))]
    with refused("missing_option", option="counts", naming="6743 to 7077"):
        read(real_data / "radiometric" / "example_radiometric.tiff")


def test_a_sequence_is_timed_by_the_cameras_clock_and_a_cut_one_keeps_its_start(tmp_path, fff, scene, capsys):
    frames = [fff(scene + n, 1_717_243_200_000 + ms) for n, ms in enumerate([0, 500, 9250, 9500])]
    (path := tmp_path / "cage.SEQ").write_bytes(b"".join(frames)[:-9])
    found = list(read_thermal(path, sample_fps=1))
    assert [(frame.index, frame.time_s) for frame in found] == [(0, 0), (2, 9.25)]
    assert found[1].clock == datetime(2024, 6, 1, 14, 0, 9, 250_000)
    assert np.abs(found[1].celsius - scene - 2).max() < 0.01
    assert "frame 3" in capsys.readouterr().err


def test_emissivity_distance_and_air_move_a_warm_bird_as_physics_says(tmp_path, fff, scene):
    (path := tmp_path / "a.fff").write_bytes(fff(scene))

    def head(**options):
        return read(path, **options).celsius[60, 90]

    def radiance(celsius):
        return 1 / (np.exp(1501 / (celsius + 273.15)) - 1)

    assert 0.9 * radiance(head(emissivity=0.9)) + 0.1 * radiance(20) == pytest.approx(radiance(38), rel=2e-4)
    assert head(distance=10, air=5) > head(distance=10) > head() + 0.1
    assert head(distance=10, air=38) == pytest.approx(38, abs=0.02)


def test_what_is_beyond_the_sensor_is_at_least_its_limit(tmp_path, fff, scene):
    scene[:5] = 80
    (path := tmp_path / "a.fff").write_bytes(fff(scene))
    frame = read(path)
    assert frame.at_least[:5].all() and not frame.at_least[5:].any()
    assert frame.celsius[0, 0] == pytest.approx(60, abs=0.01)


@pytest.mark.parametrize("zoom", [1, 2])
def test_a_mask_on_a_larger_picture_lands_on_its_temperatures(tmp_path, flir_jpeg, scene, zoom):
    view = scene if zoom == 1 else scene[45:135, 60:180]
    picture = cv2.resize(np.interp(view, (18, 41), (0, 255)).astype(np.uint8), (720, 540))
    frame = read(flir_jpeg(tmp_path / "a.jpg", scene, picture))
    head = frame.on_grid(Mask.from_pixels(picture > 210))
    assert frame.size == (540, 720)
    assert frame.celsius[head.window][head.crop()].mean() == pytest.approx(37.8, abs=0.25)


def test_a_turned_flir_picture_turns_its_temperatures(tmp_path, flir_jpeg, scene, camera):
    exif = Image.Exif()
    exif[274] = 6
    frame = read(flir_jpeg(tmp_path / "a.jpg", scene, camera(scene), exif=exif))
    assert frame.size == (240, 180)
    assert frame.celsius[90, 179 - 60] == pytest.approx(38, abs=0.01)


def test_a_picture_of_another_view_gets_no_temperatures(tmp_path, flir_jpeg, scene, camera):
    frame = read(flir_jpeg(tmp_path / "a.jpg", scene, camera(scene[:, ::-1])))
    assert frame.celsius is None and frame.reason == OTHER_VIEW


@pytest.mark.parametrize(
    ("scale", "count", "celsius"),
    [("lepton", 30315, 30), ("tau-high", 7579, 30.01), ("optris", 1300, 30), ("0.5,-10", 80, 30)],
)
@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
def test_counts_need_a_scale(refused, tmp_path, suffix, scale, count, celsius):
    counts = np.full((9, 9), count, np.uint16)
    path = tmp_path / f"a{suffix}"
    np.save(path, counts) if suffix == ".npy" else Image.fromarray(counts).save(path)
    assert read(path, counts=scale).celsius == pytest.approx(celsius, abs=1e-3)
    with refused("missing_option", path=path, option="counts"):
        read(path)
    with refused("mismatch", path=path, option="counts"):
        read(path, counts="tau-low")
    with refused("conflict", path=path, option="emissivity"):
        read(path, counts=scale, emissivity=0.9)


@pytest.mark.parametrize(("unit", "values"), [("K", MATRIX + 273.15), ("F", MATRIX * 1.8 + 32)])
def test_kelvin_and_fahrenheit_never_pass_for_celsius(refused, tmp_path, unit, values):
    Image.fromarray(values.astype(np.float32)).save(path := tmp_path / "a.tiff")
    with refused("ambiguous", path=path, option="unit"):
        read(path)
    assert read(path, unit=unit).celsius == pytest.approx(MATRIX, abs=1e-3)


def lines(delimiter, mark=".", values=MATRIX):
    return [delimiter.join(f"{value:.3f}".replace(".", mark) for value in row) for row in values]


@pytest.mark.parametrize(
    ("rows", "encoding"),
    [
        (lines(","), "utf-8-sig"),
        (lines(", "), "ascii"),
        (lines(" ", ","), "ascii"),
        (lines("\t", ","), "utf-16"),
        (["Käfig 3; 2024-06-01", "Temperatur [°C]", "", *(f"{row};" for row in lines(";", ","))], "cp1252"),
        (['"' + row + '"' for row in lines('","', ",")], "ascii"),
        (
            ["File:,a.jpg", "", *(f"{'' if n else 'Frame 1'},{row}" for n, row in enumerate(lines(",")))],
            "ascii",
        ),
        (["," + ",".join(map(str, range(40))), *(f"{n},{row}" for n, row in enumerate(lines(",")))], "ascii"),
        (["Unit: °F", *lines(",", values=MATRIX * 1.8 + 32)], "cp1252"),
    ],
)
def test_a_matrix_is_the_same_however_it_was_saved(tmp_path, rows, encoding):
    (path := tmp_path / "a.csv").write_bytes("\r\n".join(rows).encode(encoding))
    assert read(path).celsius == pytest.approx(MATRIX, abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "code", "where", "naming"),
    [
        ([*lines(",")[:-1], lines(",")[-1][:139]], "malformed", "line 12", "20"),
        ([*lines(","), "Frame 2", *lines(",")], "malformed", "line 14", None),
        ([row.replace("20.025", "20.0x5") for row in lines(",")], "malformed", "line 1", "20.0x5"),
        (lines(",", ","), "ambiguous", None, None),
        (
            ["Temperature [°C]", *(",".join(["24,5", "25,0"] * 20) for _ in range(12))],
            "ambiguous",
            None,
            None,
        ),
    ],
)
def test_a_broken_matrix_is_refused_at_its_line(refused, tmp_path, rows, code, where, naming):
    (path := tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8")
    with refused(code, path=path, where=where, naming=naming):
        read(path)


def test_whole_degrees_in_the_first_row_and_column_are_not_their_numbers(tmp_path):
    values = 20 + np.add.outer(np.arange(12), np.arange(40) / 4)
    np.savetxt(path := tmp_path / "a.csv", values, "%g", ",")
    assert read(path).celsius == pytest.approx(values)


def test_floats_of_whole_degrees_are_no_counts_and_averaged_counts_are_no_degrees(tmp_path):
    np.save(path := tmp_path / "a.npy", MATRIX.round())
    assert read(path).celsius == pytest.approx(MATRIX.round())
    np.save(path, 100 * (MATRIX + 273.15) + 0.01)
    assert read(path, counts="lepton").celsius == pytest.approx(MATRIX, abs=1e-3)


@pytest.mark.parametrize(
    ("title", "unit", "values"), [("Hens (F)", "C", MATRIX), ("Air 22 °C", "F", MATRIX * 1.8 + 32)]
)
def test_a_titles_unit_that_the_scene_does_not_fit_is_not_believed(refused, tmp_path, title, unit, values):
    (path := tmp_path / "a.csv").write_text("\n".join([title, *lines(",", values=values)]), encoding="utf-8")
    with refused("ambiguous", path=path, option="unit"):
        read(path)
    assert read(path, unit=unit).celsius == pytest.approx(MATRIX, abs=1e-3)


def test_a_folders_sheet_and_a_flir_pictures_own_export_are_no_frames(tmp_path, flir_jpeg, scene, camera):
    flir_jpeg(tmp_path / "a.jpg", scene, camera(scene))
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("\n".join(lines(";")))
    (tmp_path / "recordings.csv").write_text("file,cage\na.jpg,1\n")
    assert list(find_media([tmp_path], thermal=True)) == ["a.jpg", "b.csv"]


def test_a_reference_takes_out_drift_but_not_a_bird_before_it(tmp_path, fff, scene):
    scene[10:20, 10:20] = 33
    hidden = scene.copy()
    hidden[:30, :30] = 30
    frames = [
        fff(one, 1_717_243_200_000 + 1000 * n) for n, one in enumerate([scene, scene + 2, hidden, scene])
    ]
    (path := tmp_path / "a.seq").write_bytes(b"".join(frames))
    patch = Zone(12, 12, 6, 6)
    found = list(read_thermal(path, ThermalOptions(reference=Reference(patch, 33), exclude=(patch,))))
    assert found.pop(2).reason == reasons.patch_hidden()
    assert [frame.celsius[60, 90] for frame in found] == pytest.approx([38] * 3, abs=0.02)
    assert np.isnan(found[0].celsius).sum() == 36
