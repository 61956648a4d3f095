import numpy as np

from mmhen.io.image import write_image
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.video.writer import VideoWriter
from mmhen.recordings.media import find_media
from mmhen.teach.birds.picking import frame_source, pick_frames


def pick(folder, count):
    files = find_media([folder], thermal=True)
    return pick_frames(files, frame_source(list(files.values()), ThermalOptions()), count)


def test_each_camera_and_each_light_is_picked_and_no_blank_frame(pen, tmp_path):
    for camera in "cam1", "cam2":
        with VideoWriter(tmp_path / "videos" / f"{camera}.mp4", pen.size) as video:
            for index in range(40):
                gain = 0 if index < 10 else 0.4 if index >= 30 else 1
                video.write((pen.draw([(30 + 6 * index, 60)]) * gain).astype(np.uint8), index / 2)
    picked = pick(tmp_path / "videos", 4)
    assert min(frame.time_s for frame in picked) >= 5
    assert len({(frame.camera, frame.time_s >= 15) for frame in picked}) == 4


def test_copies_are_picked_once_and_a_damaged_image_is_passed_over(pen):
    write_image(pen.folder / "copy.png", pen.draw(pen.centres["0.png"]))
    (pen.folder / "damaged.png").write_bytes(b"no image")
    assert len(pick(pen.folder, 10)) == 6


def test_temperatures_are_drawn_in_grey_and_never_mixed_with_colours(pen, tmp_path, refused):
    celsius = 10 + pen.draw([(50, 50)])[..., 1] / 255 * 35
    (tmp_path / "thermal").mkdir()
    np.save(tmp_path / "thermal" / "a.npy", celsius)
    (frame,) = pick(tmp_path / "thermal", 4)
    assert frame.suffix == ".png"
    assert np.ptp(frame.thumbnail.reshape(-1, 3), axis=1).max() == 0
    with refused("conflict", path=tmp_path / "thermal" / "a.npy"):
        pick(tmp_path, 4)
