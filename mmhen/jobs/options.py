"""The options of every command that writes a result or runs long."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from mmhen.errors import Problem, option_name
from mmhen.options import Options, option

DEFAULT_PORT = 8765

Port = Annotated[int, Meta(ge=0, le=65_535, description="a port number")]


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
                f"continues a run, and {option_name('overwrite', True)} starts again. Pass only one of them."
            )
            yield Problem(cause, code="conflict", option="resume", value=True)


class ClusterOptions(Options):
    scheduler: str | None = option(
        "Spread the work over the Dask cluster at this address, such as tcp://127.0.0.1:8786.", default=None
    )


class PageOptions(Options):
    port: Port | None = option(
        f"The port of the page. The default is {DEFAULT_PORT}, or a free one if that is in use.", default=None
    )
    browser: bool = option("Open the page in a browser. Its address is always printed.", default=True)
