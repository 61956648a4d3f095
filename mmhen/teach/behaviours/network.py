"""The network that describes clips. It is exported once, and after that nothing here needs torch."""

from functools import cache

from mmhen.io.atomic import atomic_file
from mmhen.io.digest import digest_of
from mmhen.progress import status

NETWORK = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_GRAPH_VERSION = 1


@cache
def clip_network() -> bytes:
    from huggingface_hub import cached_assets_path

    folder = cached_assets_path("mmhen", NETWORK, str(_GRAPH_VERSION))
    for path in folder.glob("*.onnx"):
        if digest_of(graph := path.read_bytes()) == path.stem:
            return graph
    from mmhen.engine.clip_network import export_clip_network

    status(f"Preparing {NETWORK}. This is needed only once.")
    graph = export_clip_network(NETWORK)
    with atomic_file(folder / f"{digest_of(graph)}.onnx") as temporary:
        temporary.write_bytes(graph)
    return graph
