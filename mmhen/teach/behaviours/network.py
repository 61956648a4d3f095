"""The network that describes clips. It is exported once, and after that nothing here needs torch."""

from functools import cache

from mmhen.io.atomic import atomic_file
from mmhen.io.digest import digest_of
from mmhen.progress import status

NETWORK = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
DETAIL_NETWORK = "timm/mobilenetv3_large_100.ra_in1k"
_GRAPH_VERSION = 1


@cache
def clip_network(detailed: bool = False) -> bytes:
    """The `detailed` one sees more in a large picture, and takes twice as long."""
    from huggingface_hub import cached_assets_path

    folder = cached_assets_path("mmhen", DETAIL_NETWORK if detailed else NETWORK, str(_GRAPH_VERSION))
    for path in folder.glob("*.onnx"):
        if digest_of(graph := path.read_bytes()) == path.stem:
            return graph
    from mmhen.engine.clip_network import export_clip_network

    status("Preparing the network that describes clips. This is needed only once.")
    graph = export_clip_network(NETWORK, DETAIL_NETWORK if detailed else None)
    with atomic_file(folder / f"{digest_of(graph)}.onnx") as temporary:
        temporary.write_bytes(graph)
    return graph
