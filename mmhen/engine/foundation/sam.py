"""Outlines from boxes, drawn by SAM 2.1."""

import cv2
import numpy as np
import torch

from mmhen.engine.device import choose_device
from mmhen.errors import InputError, option_name
from mmhen.structures import Mask

SAM_MODEL = "facebook/sam2.1-hiera-tiny"
_BOX_BATCH_SIZE = 8


class Sam:
    def __init__(self, model: str = SAM_MODEL, device: str | None = None) -> None:
        """`model` is a name on the Hugging Face hub, or a folder that holds such a model."""
        try:
            from transformers import Sam2Model, Sam2Processor, logging
        except ImportError as error:
            raise InputError(
                'needs transformers for SAM. Install it: pip install ".[sam]"',
                code="not_installed",
                option="masks_from_boxes",
                value=True,
            ) from error
        self._device = choose_device(device)
        # The checkpoint also holds the video model, and transformers warns about its unused parts.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self._processor = Sam2Processor.from_pretrained(model)
            self._model = Sam2Model.from_pretrained(model, use_safetensors=True)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None):  # The disk is at fault, not the model.
                raise
            raise InputError(
                f"cannot be loaded ({str(error).splitlines()[0]}). "
                "Check the connection, or download it elsewhere and pass its folder as "
                f"{option_name('sam_model')}.",
                code="unavailable",
                where=str(model),
                option="sam_model",
            ) from error
        torch.nn.Module.to(self._model, self._device).eval()

    @torch.inference_mode()
    def outline(self, pixels: np.ndarray, boxes: np.ndarray) -> list[Mask]:
        """A mask inside each left, top, right, bottom box. It is empty where SAM sees nothing."""
        inputs = self._processor(
            images=pixels,
            input_boxes=[boxes.tolist()],
            input_data_format="channels_last",
            return_tensors="pt",
        ).to(self._device)
        embeddings = self._model.get_image_embeddings(inputs["pixel_values"])
        masks: list[Mask] = []
        for prompts in inputs["input_boxes"].split(_BOX_BATCH_SIZE, dim=1):
            answer = self._model(image_embeddings=embeddings, input_boxes=prompts, multimask_output=False)
            for logits in answer.pred_masks[0, :, 0].float().cpu().numpy():
                masks.append(_within_box(logits, boxes[len(masks)], pixels.shape))
        return masks


def _within_box(logits: np.ndarray, box: np.ndarray, shape: tuple[int, ...]) -> Mask:
    """Only the box is scaled up from SAM's coarse grid, not the whole frame."""
    height, width = shape[:2]
    left, top, right, bottom = np.clip(box.round(), 0, (width, height) * 2).astype(int).tolist()
    if right <= left or bottom <= top:
        return Mask.from_pixels(np.zeros((1, 1), bool))
    x = logits.shape[1] / width
    y = logits.shape[0] / height
    to_grid = np.array([[x, 0, (left + 0.5) * x - 0.5], [0, y, (top + 0.5) * y - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(
        logits, to_grid, (right - left, bottom - top), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return Mask.from_pixels(crop > 0, left, top)
