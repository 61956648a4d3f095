"""mmhen turns footage of hens into numbers that a poultry scientist can publish.

These functions and classes work in memory, which suits notebooks. Each command is also a function in
`mmhen.workflows`.

Example:
    >>> import mmhen
    >>> model = mmhen.load_model("hens.onnx")
    >>> birds = model.predict("pen.jpg")
    >>> tracks = mmhen.track(model, "pen1.mp4", sample_fps=5)
    >>> bouts = mmhen.find_bouts(tracks, max_gap_s=2)
    >>> budget = mmhen.load_analysis("pen1").budget
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmhen.behaviour.saved import Analysis as Analysis
    from mmhen.behaviour.saved import load_analysis as load_analysis
    from mmhen.behaviour.tracks import Tracks as Tracks
    from mmhen.behaviour.tracks import find_bouts as find_bouts
    from mmhen.errors import InputError as InputError
    from mmhen.structures import Frame as Frame
    from mmhen.structures import Instances as Instances
    from mmhen.workflows.models import load_model as load_model
    from mmhen.workflows.track import track as track

__version__ = "0.2.0"

# Each is imported when it is first used, so that `import mmhen` takes no time.
_MODULES = {
    "Analysis": "behaviour.saved",
    "Frame": "structures",
    "InputError": "errors",
    "Instances": "structures",
    "Tracks": "behaviour.tracks",
    "find_bouts": "behaviour.tracks",
    "load_analysis": "behaviour.saved",
    "load_model": "workflows.models",
    "track": "workflows.track",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mmhen' has no attribute {name!r}")
        return getattr(import_module(f"mmhen.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*_MODULES, "__version__"]
