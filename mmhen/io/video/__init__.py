"""Reading, sampling and writing video."""

import sys

from mmhen.io.video.libraries import load_video_libraries

if sys.platform == "darwin":
    load_video_libraries()
