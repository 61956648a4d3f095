from pathlib import Path
from typing import Any

from mmhen.cli.builder import command_for
from mmhen.cli.console import say
from mmhen.cli.flags import Flag
from mmhen.io.files import visible_files
from mmhen.io.image import is_image
from mmhen.workflows.explain import ExplainOptions, explain

_FLAGS = {
    "images": Flag(metavar="IMAGE..."),
    "out": Flag(metavar="FILE"),
    "class_name": Flag("--class", metavar="NAME"),
}


def _collect_images(values: dict[str, Any]) -> None:
    """A flag takes one value, so the rest of `--images a.png b.png` arrives among the models."""
    images = [path for path in values["models"] if _holds_images(Path(path))]
    values["models"] = [path for path in values["models"] if path not in images]
    values["images"] = [*values.get("images", ()), *images]


def _holds_images(path: Path) -> bool:
    if not path.is_dir():
        return is_image(path)
    return not any(path.glob("*.pth")) and any(map(is_image, visible_files(path)))


@command_for(ExplainOptions, {"models": "RUN..."}, _FLAGS, adjust=_collect_images)
def command(options: ExplainOptions) -> None:
    """Show which parts of an image each model relies on, with Grad-CAM. Models are shown side by side.

    \b
    Example:
      mmhen explain work_dirs/fpn_r101 work_dirs/acfpn_cbam_r101 --images huddle.png scattered.png
    """
    found = explain.run(options)
    for model, maps in found.maps.items():
        if blank := [image for image, heat in maps.items() if heat is None]:
            say(
                f"{model} finds no bird in {', '.join(blank)}. To see its best guesses, pass a lower "
                "--threshold."
            )
    say(f"Wrote {found.figure}.")
