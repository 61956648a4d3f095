"""Why a frame gets no temperatures. These are functions, since the caller decides how an option is spelt."""

from mmhen.errors import option_name


class NoScaleError(Exception):
    """This frame gets no temperatures. The message is the reason."""


def _give_fixed_range() -> str:
    return f"If the range is fixed, give it with {option_name('range')}."


def no_bar() -> str:
    return (
        "it contains colours, not temperatures, and no colour bar was found in it. Give the position of "
        f"the bar with {option_name('bar')}. For footage without a bar, give {option_name('palette')} and "
        f"{option_name('range')}."
    )


def not_a_bar() -> str:
    return (
        f"there is no colour bar at {option_name('bar')}. Give the rectangle around the colours of the bar."
    )


def no_labels() -> str:
    return f"no number could be read at one or both ends of its colour bar. {_give_fixed_range()}"


def unreadable_label() -> str:
    return f"a label of its colour bar cannot be read with certainty. {_give_fixed_range()}"


def implausible_range() -> str:
    return (
        "its colour bar seems to reach below -10 or above 100 °C, so a label may be misread. "
        f"Narrow the camera's range, or give a fixed one with {option_name('range')}."
    )


def labels_jumped() -> str:
    return (
        "the labels of its colour bar changed in a way that does not agree with the scene, so one may be "
        "misread."
    )


def other_range() -> str:
    return f"its colour bar does not match {option_name('range')}. Leave that option out, or correct it."


def no_unit() -> str:
    return (
        "its colour bar states no unit, and does not look like °C. Give the unit with "
        f"{option_name('unit')} C, F or K."
    )


def no_ocr() -> str:
    return (
        "it contains colours, and reading the labels of its bar needs OCR: pip install rapidocr "
        "onnxruntime. " + _give_fixed_range()
    )


def colours_off_the_bar() -> str:
    return (
        "most of its colours are not on its colour scale, so it is not a plain thermal picture. Check "
        f"{option_name('bar')} or {option_name('palette')}."
    )


def other_palette() -> str:
    return (
        f"its colours are not those of the {option_name('calibrate')} picture. Use one with the same palette."
    )


def other_scene() -> str:
    return (
        "its camera adjusts the colours to each scene, and this scene differs from the one in "
        f"{option_name('calibrate')}. Set the camera to a linear scale, or calibrate on this view."
    )


def patch_hidden() -> str:
    return (
        f"its {option_name('reference')} patch is hidden, uneven or outside the range of the colour bar. "
        "Check the position and the temperature of the patch."
    )


def bird_before_patch() -> str:
    return (
        f"a bird is in front of its {option_name('reference')} patch. Put the patch where the birds cannot "
        "reach it. If the model mistakes the patch for a bird, train it on frames that show the patch."
    )
