"""The options of every command that writes a result or runs long."""

from collections.abc import Iterator

from mmhen.errors import Problem, option_name
from mmhen.options import Options, option


class OverwriteOptions(Options):
    overwrite: bool = option(
        "Replace an earlier result. Files that you added or changed are kept.", default=False
    )


class ResumeOptions(OverwriteOptions):
    resume: bool = option("Continue a run that was interrupted.", default=False)

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.resume and self.overwrite:
            cause = (
                f"continues a run, and {option_name('overwrite', True)} starts again. Pass one of the two."
            )
            yield Problem(cause, code="conflict", option="resume", value=True)


class ClusterOptions(Options):
    scheduler: str | None = option(
        "Spread the work over the Dask cluster at this address, such as tcp://127.0.0.1:8786.", default=None
    )
