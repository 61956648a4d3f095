"""What each patch of a picture shows, as DINOv2 describes it."""

import numpy as np
import torch

from mmhen.engine.device import choose_device
from mmhen.engine.foundation.loading import fastest_type, load_pretrained, to_input

DINO_MODEL = "facebook/dinov2-small"


class Dino:
    def __init__(self, model: str = DINO_MODEL, device: str | None = None) -> None:
        """`model` is a name on the Hugging Face hub, or a folder that holds such a model."""
        self._device = choose_device(device)
        self._dtype = fastest_type(self._device)
        self._model = load_pretrained("Dinov2Model", model, "dino_model").to(self._device, self._dtype)
        self.patch_px: int = self._model.config.patch_size

    @torch.inference_mode()
    def describe(self, pixels: np.ndarray) -> np.ndarray:
        """(rows, columns, channels): a vector of length 1 for each patch of an RGB picture."""
        batch = to_input(pixels, self.patch_px, self._device, self._dtype)
        patches = self._model(pixel_values=batch).last_hidden_state[0, 1:].float()
        grid = patches.reshape(batch.shape[2] // self.patch_px, batch.shape[3] // self.patch_px, -1)
        return torch.nn.functional.normalize(grid, dim=2).cpu().numpy()
