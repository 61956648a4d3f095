"""The error that a user can mend."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(Exception):
    """Bad input. Each problem is one line with the place, the cause and the remedy.

    The command line prints the problems without a traceback and exits with 2.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def describe_os_error(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    full = error.errno in NO_ROOM
    remedy = "Make room on the disk, and run it again." if full else "Check the path and its permissions."
    return f"{place}{error.strerror or error}. {remedy}"


class BadValueError(ValueError):
    """Its message is fit for the user, and lacks only the place."""
