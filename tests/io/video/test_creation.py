import av
import numpy as np
import pytest

from mmhen.io.video.reader import video_info

UTC_TIME = {"creation_time": "2025-03-14T05:00:00Z"}


@pytest.mark.parametrize(
    ("suffix", "tags", "expected"),
    [
        (".mp4", UTC_TIME, "2025-03-14T05:00:00+00:00"),
        (".mkv", UTC_TIME, "2025-03-14T05:00:00+00:00"),
        (".mp4", UTC_TIME | {"date": "2025-03-14T06:00:00+0100"}, "2025-03-14T06:00:00+01:00"),
        (
            ".mkv",
            {"com.apple.quicktime.creationdate": "2025-03-14T06:00:00+0100"},
            "2025-03-14T06:00:00+01:00",
        ),
        (".avi", {"date": "2025-03-14 06:00:00"}, "2025-03-14T06:00:00"),
        (".avi", {"date": "2025"}, None),
        (".mp4", {}, None),
        (".mp4", {"creation_time": "1970-01-01T00:12:00Z"}, None),
        (".mp4", {"creation_time": "2000-01-03T10:00:00Z"}, None),
        (".mp4", {"creation_time": "2016-01-01T00:03:10Z"}, None),
        (".mkv", {"creation_time": "2106-02-07T06:28:15Z"}, None),
    ],
)
def test_the_containers_time_keeps_its_offset_and_false_ones_are_dropped(tmp_path, suffix, tags, expected):
    with av.open(str(tmp_path / f"a{suffix}"), "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream("libx264", rate=5, width=64, height=48)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24")))
        container.mux(stream.encode(None))
    time = video_info(tmp_path / f"a{suffix}").creation_time
    assert (time and time.isoformat()) == expected
