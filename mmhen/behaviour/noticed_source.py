"""A model's detections, together with what was said while they were made."""

from typing import Any

from mmhen.behaviour.model_source import ModelSource
from mmhen.jobs.notices import saved_notices
from mmhen.structures import Clip


class NoticeKeepingSource(ModelSource):
    """The notices of the reader and the model are saved with each file's detections."""

    def detect(self, clip: Clip, *args: Any, **kwargs: Any) -> None:
        with saved_notices(self.folder / clip.digest):
            super().detect(clip, *args, **kwargs)
