"""The options of `mmhen review`."""

from mmhen.jobs.options import PageOptions
from mmhen.options import PathLike, option


class ReviewOptions(PageOptions):
    folder: PathLike = option("A run of mmhen teach birds, or an analysis.", kw_only=False)
    boris: PathLike | None = option(
        "Your scoring of the analysis's videos in BORIS. The page then asks whose each bout is.", default=None
    )
    wait: bool = option("Serve the page until it is closed. Otherwise return at once.", default=True)
