"""The options of `mmhen review`."""

from mmhen.jobs.options import PageOptions
from mmhen.options import PathLike, option


class ReviewOptions(PageOptions):
    folder: PathLike = option("A folder that mmhen teach birds or mmhen analyze wrote.", kw_only=False)
    boris: PathLike | None = option(
        "Your BORIS scoring of the analysed videos. The page then asks you which bird each bout belongs to.",
        default=None,
    )
    wait: bool = option(
        "Serve the page until it is closed. If this is False, the function returns at once.", default=True
    )
