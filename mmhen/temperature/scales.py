"""The birds' scale in each batch of thermal files."""

from collections.abc import Callable

from mmhen.inference.frames import FrameSource
from mmhen.inference.model import Model
from mmhen.inference.scaling.choice import ScaleChoice
from mmhen.inference.scaling.sampling import sample_file
from mmhen.inference.scaling.saved import announce_choices, saved_choice
from mmhen.inference.scaling.scaled import ScaledModel
from mmhen.inference.scaling.search import find_scale
from mmhen.inference.scaling.stills import StillsModel, header_sizes
from mmhen.io.thermal import ThermalOptions
from mmhen.jobs.fingerprint import digest_of_json
from mmhen.structures import Detector
from mmhen.temperature.batch import Batch

SCALE_FILES = "scale_[0-9a-f]*.json"


def scale_for_batch(
    model: Model, batch: Batch, thermal: ThermalOptions
) -> tuple[Detector, dict[str, ScaleChoice]]:
    """The model at the batch's scale, and the choice for each of its files."""
    source = FrameSource.for_model(model, thermal)

    def remember(name: str, search: Callable[[], ScaleChoice]) -> ScaleChoice:
        path = batch.store.folder / f"scale_{digest_of_json(name)}.json"
        # Readings without a saved scale are from mmhen 0.1.0, which ran whole frames.
        choice = saved_choice(path, ScaleChoice if batch.store.chunks() else search)
        announce_choices({name: choice} if choice.fits else {})
        return choice

    if batch.is_footage:
        ((name, path),) = batch.files.items()
        choice = remember(name, lambda: find_scale(model, sample_file(source, path)))
        return ScaledModel(model, choice), {name: choice}
    sizes = header_sizes(batch.files)
    stills = StillsModel(model, sizes, lambda name: source.still(batch.files[name], name), remember)
    return stills, stills.by_image
