import subprocess
import sys

WARNING = (
    "objc[7]: Class {} is implemented in both av/libavdevice.dylib (0x1) and cv2/libavdevice.dylib (0x2).\n"
)


def test_a_mac_hides_the_warning_about_ffmpegs_two_copies_and_nothing_else(tmp_path):
    """Stand-ins for the two libraries write to standard error as the system does."""
    written = "".join(map(WARNING.format, ("AVFFrameReceiver", "Other", "AVFAudioReceiver")))
    (tmp_path / "av.py").touch()
    (tmp_path / "cv2.py").write_text(f"import os; os.write(2, {written.encode()!r})")
    program = (
        f"import sys, tempfile; sys.path.insert(0, {str(tmp_path)!r}); sys.platform = 'darwin'\n"
        "import mmhen.io.video, av, cv2; print('later', file=sys.stderr)"
    )
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    assert said == WARNING.format("Other") + "later\n"
