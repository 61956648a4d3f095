"""From a few marked birds to a model of every bird. SAM and DINOv2 label frames, and a small model learns."""
