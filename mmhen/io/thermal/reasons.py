"""Why a frame gets no temperatures. These are functions, since the caller decides how an option is spelt."""

from mmhen.errors import option_name


class NoScaleError(Exception):
    """This frame gets no temperatures. The message is the reason."""


def _give_fixed_range() -> str:
    return f"If the range is fixed, give it with {option_name('range')}."


def no_bar() -> str:
    return (
        "it holds colours, not temperatures, and no colour bar was found in it. Give the bar's place with "
        f"{option_name('bar')}, or for footage without one, "
        f"{option_name('palette')} and {option_name('range')}."
    )


def not_a_bar() -> str:
    return f"no colour bar lies at {option_name('bar')}. Give the box around its colours."


def no_labels() -> str:
    return f"no number could be read at each end of its colour bar. {_give_fixed_range()}"


def unreadable_label() -> str:
    return f"a label of its colour bar cannot be read with certainty. {_give_fixed_range()}"


def implausible_range() -> str:
    return (
        "its colour bar seems to reach below -10 or above 100 °C, so a label may be misread. "
        f"Narrow the camera's range, or give a fixed one with {option_name('range')}."
    )


def labels_jumped() -> str:
    return "its labels changed in a way that the scene does not bear out, so one may be misread."


def other_range() -> str:
    return f"its colour bar does not read as {option_name('range')} says. Leave that out, or correct it."


def no_unit() -> str:
    return (
        "its colour bar states no unit, and does not look like °C. "
        f"Give it with {option_name('unit')} C, F or K."
    )


def no_ocr() -> str:
    return (
        "it holds colours, and reading the labels of its bar needs OCR: pip install rapidocr onnxruntime. "
        + _give_fixed_range()
    )


def colours_off_the_bar() -> str:
    return (
        "most of its colours are not on its scale, so it is no plain thermal picture. "
        f"Check {option_name('bar')} or {option_name('palette')}."
    )


def other_palette() -> str:
    return (
        f"its colours are not those of the {option_name('calibrate')} picture. Use one with the same palette."
    )


def other_scene() -> str:
    return (
        "its camera spreads the colours to suit each scene, and this is not the scene of "
        f"{option_name('calibrate')}. Set the camera to a linear scale, or calibrate on this view."
    )


def patch_hidden() -> str:
    return (
        f"its {option_name('reference')} patch is hidden, uneven or beyond the colour bar. "
        "Check its place and its °C."
    )


def bird_before_patch() -> str:
    return (
        f"a bird is before its {option_name('reference')} patch. Put the patch out of their reach or, "
        "if the model takes it for a bird, train on frames that show it."
    )
