"""The options of `mmhen review`."""

from typing import Annotated

from msgspec import Meta

from mmhen.options import Options, PathLike, option

DEFAULT_PORT = 8765

Port = Annotated[int, Meta(ge=0, le=65_535, description="a port number")]


class PageOptions(Options):
    port: Port | None = option(
        f"The port of the page. The default is {DEFAULT_PORT}, or a free one if that is in use.", default=None
    )
    browser: bool = option("Open the page in a browser. Its address is always printed.", default=True)


class ReviewOptions(PageOptions):
    folder: PathLike = option("A run of mmhen teach birds, or an analysis.", kw_only=False)
    wait: bool = option("Serve the page until it is closed. Otherwise return at once.", default=True)
