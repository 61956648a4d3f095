"""The time at which a video's container says that it was made."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from dateutil.parser import isoparse

# Apple's tag comes first, since it has the local offset and survives an export.
_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "creation_time", "date")
_FIRST_YEAR = 2002
"""A clock that was never set counts from 1904, 1970, 1980, 2000 or 2001."""


def creation_time(*metadata: Mapping[str, str]) -> datetime | None:
    """From the tags of a container and of its stream. None where they have no time that can be true."""
    tags = {key.lower(): value for part in reversed(metadata) for key, value in part.items()}
    times = [time for tag in _TAGS if (time := _parse(tags.get(tag, "")))]
    # Some cameras state their offset only in `date`, beside the same moment in UTC.
    with_offset = (time for time in times if time.utcoffset() and time == times[0])
    return next(with_offset, times[0] if times else None)


def _parse(text: str) -> datetime | None:
    if ":" not in text:  # a year or a date alone
        return None
    try:
        time = isoparse(text.strip().replace("/", "-"))
    except (ValueError, OverflowError):
        return None
    # A camera that has lost its clock starts again on 1 January of the year in which it was made.
    was_reset = (time.month, time.day, time.hour) == (1, 1, 0)
    in_future = time.replace(tzinfo=UTC) > datetime.now(UTC) + timedelta(days=2)
    return None if time.year < _FIRST_YEAR or was_reset or in_future else time
