"""Which weights a config starts from, and getting them onto this machine."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.request import urlopen

import huggingface_hub
import torch
from mmengine.runner.checkpoint import get_external_models, get_torchvision_models

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.atomic import atomic_file
from mmhen.io.digest import digest_of
from mmhen.models.weights.file import read_tensors
from mmhen.progress import progress_bar

RANDOM = "none"
_TIMEOUT_S = 10
_FILE_SUFFIXES = (".pth", ".pt", ".safetensors", ".bin", ".ckpt")
_MODEL_ZOOS = ("https://download.pytorch.org/", "https://download.openmmlab.com/")
_CATALOGUES = {"torchvision": get_torchvision_models, "open-mmlab": get_external_models}


@dataclass(frozen=True)
class WeightsSource:
    """`path` is None for a random start. `note` says what a substitute stands for."""

    source: str
    path: Path | None
    substituted: bool = False
    note: str = ""
    backbone_only: bool = False


class NoWeightsError(InputError):
    """The weights cannot be downloaded. `cause` lacks the remedy, for a command that has another."""

    def __init__(self, problem: Problem, cause: str = "") -> None:
        super().__init__(problem)
        self.cause = cause


class _UnavailableError(Exception):
    """The name makes sense, but the file cannot be downloaded."""


def resolve_weights(config: Mapping[str, Any], weights: str | None, substitute: bool) -> WeightsSource:
    """Fetch the weights that training would start from, and build nothing."""
    model = config["model"]
    of_backbone = pretrained_name(model["backbone"].get("init_cfg"))
    of_detector = weights or config.get("load_from") or pretrained_name(model.get("init_cfg"))
    wanted = str(of_detector or of_backbone or RANDOM)
    if wanted.lower() == RANDOM:
        return WeightsSource(RANDOM, None)
    try:
        return WeightsSource(wanted, _fetch(wanted), backbone_only=not of_detector)
    except _UnavailableError as error:
        reason = str(error)

    candidates = [name for name in _substitutes_for(model["backbone"]) if name != wanted]
    if substitute:
        for name in dict.fromkeys(other for other in [of_backbone, *candidates] if other and other != wanted):
            try:
                path = _fetch(name)
            except _UnavailableError:
                continue
            return WeightsSource(name, path, True, f"{name} is used in place of {wanted}", backbone_only=True)
    example = f" (such as {candidates[-1]})" if candidates and not substitute else ""
    other = (
        f"Or pass {option_name('substitute_weights', True)} to use the most similar weights that are "
        "available."
    )
    cause = f"the weights cannot be downloaded ({reason})."
    remedy = (
        f"Pass {option_name('weights')} with a file, a Hugging Face name{example}, or none for random "
        f"weights. {'No substitute could be downloaded either.' if substitute else other}"
    )
    problem = Problem(f"{cause} {remedy}", code="unavailable", where=wanted, option="weights")
    raise NoWeightsError(problem, f"{wanted}: {cause}")


def fetch_backbone_weights(name: str) -> Path:
    """The file behind a backbone's `init_cfg`, for a runner that has none of mmhen's options."""
    try:
        return _fetch(name)
    except _UnavailableError as error:
        cause = (
            f"the weights cannot be downloaded ({error}). Set model.backbone.init_cfg.checkpoint to a file, "
            "or model.backbone.init_cfg to None for random weights."
        )
        raise InputError(cause, code="unavailable", where=name) from error


def pretrained_name(init_cfg: Any) -> str | None:
    """The checkpoint that an MMEngine `init_cfg` names, if any."""
    entries = init_cfg if isinstance(init_cfg, list | tuple) else [init_cfg]
    return next((entry["checkpoint"] for entry in entries if entry and "checkpoint" in entry), None)


def _substitutes_for(backbone: Mapping[str, Any]) -> list[str]:
    """ImageNet weights on Hugging Face that fit this backbone, the nearest first."""
    if "model_name" in backbone:
        from timm.models import get_pretrained_cfg

        known = get_pretrained_cfg(backbone["model_name"].partition(".")[0])
        return [known.hf_hub_id] if known and known.hf_hub_id else []
    depth = backbone.get("depth", 0)
    same_block = (34, 18) if depth < 50 else (101, 50)
    return [f"timm/resnet{shallower}.a1_in1k" for shallower in same_block if shallower <= depth]


def _fetch(name: str) -> Path:
    scheme, separator, entry = name.partition("://")
    if separator and scheme in _CATALOGUES:
        address = _CATALOGUES[scheme]().get(entry)
        if not address:
            raise InputError(
                f"{scheme} has no such weights. Check the spelling, "
                f"or pass {option_name('weights', 'FILE')}.",
                code="unknown_name",
                where=name,
                option="weights",
            )
        return _download(address) if "://" in address else _fetch(address)
    if separator and scheme in ("http", "https"):
        return _download(name)

    path = Path(name).expanduser()
    if path.is_dir():
        path /= "best.pth"
    if path.is_file():
        return path
    looks_local = path.suffix.lower() in _FILE_SUFFIXES or path.parent.is_dir()
    if not looks_local and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return _download_from_hub(name)
    raise InputError(
        f"no such file. Pass {option_name('weights')} with a file, a run folder, "
        "a Hugging Face name (such as timm/resnet50.a1_in1k) or none.",
        code="not_found",
        path=path,
        option="weights",
    )


def _download_from_hub(name: str) -> Path:
    # A copy that is already here needs no network, and keeps a study's runs on the same weights.
    cached = huggingface_hub.try_to_load_from_cache(name, "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # The client lets its HTTP library's errors through.
        if isinstance(error, OSError) and error.errno:  # Those have no number. This is the disk's.
            raise OSError(error.errno, error.strerror, huggingface_hub.constants.HF_HUB_CACHE) from error
        raise _UnavailableError(
            "Hugging Face cannot be reached, or it has no model.safetensors under that name"
        ) from error


def _download(address: str) -> Path:
    name = re.sub(r"[^\w.-]", "_", re.split("[?#]", address)[0].rpartition("/")[2], flags=re.ASCII)[-120:]
    if not (address.startswith(_MODEL_ZOOS) and re.search(r"-[0-9a-f]{8,}\.", name)):
        # Two addresses may share a name, such as best.pth. A zoo's names hold a checksum, and torch's own
        # downloads lie under them.
        name = f"{digest_of(address, 12)}-{name}"
    path = Path(torch.hub.get_dir()) / "checkpoints" / name
    if path.is_file():
        return path
    if huggingface_hub.constants.HF_HUB_OFFLINE:
        raise _UnavailableError("HF_HUB_OFFLINE is set")
    try:
        # torch.hub's own download has no timeout, and hangs on a host that doesn't answer.
        with urlopen(address, timeout=_TIMEOUT_S) as reply, atomic_file(path) as temporary:
            with temporary.open("wb") as file, progress_bar() as bar:
                task = bar.add_task(f"Downloading {name}, MB", total=reply.length and reply.length >> 20)
                while megabyte := reply.read(1 << 20):
                    file.write(megabyte)
                    bar.advance(task)
            read_tensors(temporary)
    except InputError as error:
        raise _UnavailableError("the downloaded file is not a complete file of plain weights") from error
    except URLError as error:
        raise _UnavailableError(error.reason) from error
    except (OSError, HTTPException, ValueError) as error:
        if getattr(error, "filename", None):  # This machine's disk is at fault, and no substitute helps.
            raise
        raise _UnavailableError(error) from error
    return path
