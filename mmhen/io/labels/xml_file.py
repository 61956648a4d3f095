"""XML label files, parsed with no entities and no access to other files or the network."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from mmhen.errors import InputError
from mmhen.io.text import read_text

MAX_TAGS = 4_000_000
"""A tag of four bytes takes a hundred or more in memory."""

_HEAD_BYTES = 16_384
_COMMENT = re.compile(rb"<!--.*?(?:-->|$)", re.DOTALL)
_FIRST_TAG = re.compile(rb"<([A-Za-z_][\w.:-]{0,80})")


def root_tag(path: Path) -> str:
    """Told without parsing, since cameras and other programs leave XML files among the images too."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"")
    match = _FIRST_TAG.search(_COMMENT.sub(b"", head))
    return match[1].decode() if match else ""


def load_xml(path: Path) -> Element:
    text = read_text(path).lstrip()
    if text.count("<") > MAX_TAGS:
        cause = f"has more than {MAX_TAGS:,} XML tags. Export fewer images at a time."
        raise InputError(cause, code="too_large", path=path)
    try:
        root: Element = ElementTree.fromstring(text)
    except DefusedXmlException as error:
        cause = (
            "declares XML entities, which mmhen never reads. Export the file again from the labelling tool."
        )
        raise InputError(cause, code="unsupported", path=path) from error
    except ElementTree.ParseError as error:
        cause = f"is not valid XML ({error}). Correct it, or save it again."
        raise InputError(cause, code="malformed", path=path) from error
    return root


def text_of(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
