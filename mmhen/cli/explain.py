from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import say
from mmhen.cli.options import Device, Overwrite, Scale, Tile


def command(
    models: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders or checkpoints.")],
    images: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="IMAGE...", help="Files or folders. By default three of the first run's test images."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="The figure: a .png, .pdf, .svg or .jpg file.")] = Path(
        "gradcam.png"
    ),
    class_name: Annotated[str | None, typer.Option("--class", help="Explain this class alone.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Explain the birds from this score up. By default each model's own.")
    ] = None,
    tile: Tile = False,
    scale: Scale = None,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Draw where models look (Grad-CAM), side by side on the same images.

    \b
    Example:
      mmhen explain work_dirs/fpn_r101 work_dirs/acfpn_cbam_r101 --images huddle.png scattered.png
    """
    from mmhen.workflows.explain import explain

    # An option takes one value, so the rest of `--images a.png b.png` arrives among the models.
    later_images = [path for path in models if _is_image_or_folder_of_them(path)]
    found = explain(
        [path for path in models if path not in later_images],
        [*(images or []), *later_images],
        out,
        class_name=class_name,
        threshold=threshold,
        tile=tile,
        scale=scale,
        overwrite=overwrite,
        device=device,
    )
    for model, maps in found.maps.items():
        if blank := [image for image, heat in maps.items() if heat is None]:
            say(
                f"{model} finds no bird in {', '.join(blank)}. A lower --threshold explains its best guesses."
            )
    say(f"Wrote {found.figure}.")


def _is_image_or_folder_of_them(path: Path) -> bool:
    from mmhen.io.files import visible_files
    from mmhen.io.image import is_image

    if not path.is_dir():
        return is_image(path)
    return not any(path.glob("*.pth")) and any(map(is_image, visible_files(path)))
