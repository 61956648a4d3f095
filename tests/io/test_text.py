import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mmhen.io.text import decode_text, read_text
from mmhen.progress import collect_notices

PATH = Path("a.txt")
WESTERN = ["Hühner", "poulé", "jaula pequeña", "20 °C", "5 m²", "œuf", "Größe der Küken", "pen – 1"]
CHINESE = ["鸡", "母鸡", "笼1", "对照组", "梳羽"]


def files_with(word):
    shape = {"label": word, "points": [[x * 1.5, x + 3.25] for x in range(12)]}
    yield word
    yield f"file,pen,treatment\r\npen1.mp4,1,{word}\r\npen2.mp4,2,control\r\n"
    yield json.dumps({"shapes": [shape] * 3}, ensure_ascii=False)
    yield "0 0.5 0.5 0.1 0.1\n" * 5000 + word + "\n0 0.5 0.5 0.1 0.1" * 3000


@settings(max_examples=300)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
@example("")
@example("20 °C")
@example("pää")
@example("+/v8 looks like UTF-7")
@example("# coding: cp1252\né")
def test_valid_utf_8_is_never_misread(text):
    assert decode_text(text.encode(), PATH) == text
    assert decode_text(text.encode("utf-8-sig"), PATH) == text


@pytest.mark.parametrize(
    ("encoding", "mark", "words"),
    [
        ("utf-8", "", WESTERN + CHINESE),
        ("utf-8", "\ufeff", WESTERN + CHINESE),
        ("utf-16-le", "\ufeff", WESTERN + CHINESE),
        ("utf-16-be", "\ufeff", WESTERN + CHINESE),
        ("cp1252", "", WESTERN),
        ("gbk", "", CHINESE),
    ],
)
def test_one_word_among_numbers_comes_out_right(encoding, mark, words):
    for word in words:
        for text in files_with(word):
            assert decode_text((mark + text).encode(encoding), PATH) == text


@pytest.mark.parametrize(
    ("encoding", "word"), [("utf-8-sig", "é"), ("utf-16", "é"), ("cp1252", "é"), ("gbk", "鸡")]
)
def test_a_file_of_over_ten_megabytes_is_decoded_like_a_short_one(encoding, word):
    text = "0.5 " * 3_000_000 + word
    is_same = decode_text(text.encode(encoding), PATH) == text
    assert is_same


@pytest.mark.parametrize(("word", "encoding"), [("Größe", "cp1252"), ("母雞", "gbk"), ("母鸡", "gbk")])
def test_a_guessed_encoding_is_stated_once_with_the_word_as_it_was_read(word, encoding):
    with collect_notices() as notices:
        texts = [decode_text(f"hen,{word},1".encode(encoding), Path(name)) for name in ("a.csv", "b.csv")]
    assert len(notices) == 1
    assert texts[0].split(",")[1] in notices[0]


@pytest.mark.parametrize(("text", "encoding"), [("Größe", "utf-8"), ("母雞", "utf-16"), ("20 °C", "cp1252")])
def test_nothing_is_said_where_no_word_was_guessed(text, encoding):
    with collect_notices() as notices:
        assert decode_text(text.encode(encoding), PATH) == text
    assert not notices


def test_bytes_that_fit_no_encoding_are_refused(tmp_path, refused):
    (path := tmp_path / "a.csv").write_bytes(bytes(range(256)))
    with refused("unreadable", path=path):
        read_text(path)
