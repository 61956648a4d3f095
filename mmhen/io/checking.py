"""Gathers the problems of many files, so that one run names them all."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath

from mmhen.errors import BadValueError, InputError, Problem

_MALFORMED = (TypeError, ValueError, LookupError, AttributeError, OverflowError, RecursionError, csv.Error)


class TooLargeError(InputError):
    """Ends the reading at once, since going on would cost the time that it guards."""


@dataclass(kw_only=True)
class ProblemCollector:
    problems: list[Problem] = field(default_factory=list)

    @contextmanager
    def checking(self, path: PurePath | str, where: str | None = None) -> Iterator[None]:
        """Note a fault in the block as a problem at that place, and go on after the block."""
        try:
            yield
        except TooLargeError:
            raise
        except InputError as error:
            self.problems.extend(error.problems)
        except BadValueError as error:
            self.problems.append(Problem(str(error), code=error.code, path=path, where=where))
        except OSError as error:
            cause = f"cannot be read ({error.strerror}). Check the path."
            self.problems.append(Problem(cause, code="unreadable", path=path, where=where))
        except _MALFORMED as error:
            fault = f"has no {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
            cause = f"{fault[:160]}. Save it again from the tool that made it."
            self.problems.append(Problem(cause, code="malformed", path=path, where=where))

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError(*dict.fromkeys(self.problems))
