import numpy as np
import pytest

from mmhen.errors import InputError
from mmhen.jobs import chunks
from mmhen.prepare.saved_work import SavedSteps, decode_error, encode_error


@pytest.mark.parametrize(("damage", "first_redone"), [(None, 5), (b"", 2), (b"\xc1", 2), (b"\x90", 2)])
def test_a_step_continues_after_its_last_sound_chunk(tmp_path, monkeypatch, damage, first_redone):
    monkeypatch.setattr(chunks, "SAVE_EVERY_S", 0)
    computed = []

    def compute(saved):
        for number in range(len(saved), 5):
            computed.append(number)
            yield np.full((2, number), number, np.float32)

    whole = SavedSteps(tmp_path).run(5, np.ndarray, compute)
    if damage is not None:
        sorted(tmp_path.glob("*/*"))[2].write_bytes(damage)
    again = SavedSteps(tmp_path).run(5, np.ndarray, compute)
    assert computed[5:] == list(range(first_redone, 5))
    for one, other in zip(whole, again, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def test_an_error_is_saved_with_its_fields_whatever_the_file_is_called(tmp_path):
    error = InputError("cause", code="unreadable", path=tmp_path / "\udcff.png")
    SavedSteps(tmp_path).run(1, str, lambda _: [encode_error(error)])
    [saved] = SavedSteps(tmp_path).run(1, str, None)
    assert vars(decode_error(saved).problems[0]) == vars(error.problems[0])
