"""The error that a user can mend."""


class InputError(Exception):
    """Bad input. Each problem is one line with the place, the cause and the remedy.

    The command line prints the problems without a traceback and exits with 2.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)
