"""SAM 2.1 (Ravi et al. 2024) in two halves: a slow one for each image, and a fast one for each prompt."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import nn

from ..errors import UserError
from ..hardware import has_fast_bfloat16
from .linear import Linear
from .pretrained import PretrainedSam

SIDE_PX = 448  # Hiera's windows tile this exactly. At 512 px, 42% of its main stage's windows are padding.
MASK_SIDE_PX = SIDE_PX // 4
PADDING, OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = range(-1, 4)  # SAM's kinds of point.

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoding(NamedTuple):
    """An image's (1, C, H, W) features, at 1/4, 1/8 and 1/16 of `SIDE_PX`."""

    fine: torch.Tensor
    middle: torch.Tensor
    coarse: torch.Tensor


class SamEncoder(nn.Module):
    """Turns (H, W) pixels from 0 to 1, stretched to a square, into an `Encoding`. It is never trained."""

    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.vision, self.no_memory = sam.vision_encoder, sam.no_memory_embedding
        self.to_fine, self.to_middle = sam.mask_decoder.conv_s0, sam.mask_decoder.conv_s1

    @torch.no_grad()
    def forward(self, pixels: torch.Tensor) -> Encoding:
        grey = resized(pixels.to(self.no_memory.device), (SIDE_PX, SIDE_PX))
        image = torch.stack([(grey - mean) / spread for mean, spread in zip(_MEAN, _DEVIATION, strict=True)])
        fine, middle, coarse = self.vision(image[None].to(self.no_memory.dtype)).fpn_hidden_states
        maps = self.to_fine(fine), self.to_middle(middle), coarse + self.no_memory.view(1, -1, 1, 1)
        return Encoding(*(own.float().contiguous(memory_format=torch.channels_last) for own in maps))


class SamDecoder(nn.Module):
    """SAM's prompt encoder and mask decoder, giving all four masks where transformers picks among them."""

    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.prompts, self.masks = sam.prompt_encoder, sam.mask_decoder
        self.positions = nn.Buffer(sam.get_image_wide_positional_embeddings())

    def forward(
        self, encoding: Encoding, points: torch.Tensor, kinds: torch.Tensor, draft: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return (4, `MASK_SIDE_PX`, `MASK_SIDE_PX`) logits, and the IoU that SAM expects of each.

        The first mask is SAM's answer to a clear prompt. The others are its three readings of one click.

        Args:
            encoding: The image.
            points: (N, 2) rows and columns, as shares of the image's height and width.
            kinds: (N,) kinds of point, such as `INSIDE`.
            draft: The logits of an earlier answer.
        """
        masks, places = self.masks, points.flip(-1) * SIDE_PX - 0.5
        drafts = None if draft is None else draft[None, None]
        sparse, dense = self.prompts(places[None, None], kinds[None, None], None, drafts)
        outputs = [masks.obj_score_token.weight, masks.iou_token.weight, masks.mask_tokens.weight]
        tokens, image = masks.transformer(
            point_embeddings=torch.cat([*outputs, sparse[0, 0]])[None, None],
            image_embeddings=encoding.coarse + dense,
            image_positional_embeddings=self.positions,
            attention_similarity=None,
        )
        tokens, image = tokens[0, 0], image[0].mT.reshape_as(encoding.coarse)
        image = F.gelu(masks.upscale_layer_norm(masks.upscale_conv1(image) + encoding.middle))
        image = F.gelu(masks.upscale_conv2(image) + encoding.fine)
        heads = zip(masks.output_hypernetworks_mlps, tokens[2:], strict=False)
        logits = torch.einsum("mc,chw->mhw", torch.stack([head(token) for head, token in heads]), image[0])
        return logits.float(), masks.iou_prediction_head(tokens[1]).float()


def resized(plane: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """Stretch (H, W) values to another shape."""
    return F.interpolate(plane[None, None], shape, mode="bilinear", antialias=True)[0, 0]


def load_sam(weights_dir: Path | str | None, device: torch.device) -> tuple[SamEncoder, SamDecoder]:
    """Return both halves with their published weights, or raise `UserError`."""
    try:
        from transformers import Sam2Config, Sam2Model
    except ImportError as error:
        raise UserError(
            "Outlining by a box or clicks needs transformers. Install it: pip install 'sonoswitch[studio]'"
        ) from error
    weights = PretrainedSam(weights_dir)
    config = Sam2Config(**_architecture(weights.locate().with_name("config.json")))
    config.prompt_encoder_config.image_size = SIDE_PX  # type: ignore[union-attr]
    with torch.random.fork_rng(devices=[]):
        sam = Sam2Model(config).eval().requires_grad_(False)
    weights.load_into(sam)
    for layer in sam.vision_encoder.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
    precision = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
    return SamEncoder(sam).to(device, precision), SamDecoder(sam).to(device)


def _architecture(path: Path) -> dict[str, Any]:
    """Return the sizes that transformers saved beside a `Sam2Model`. Its defaults are SAM 2.1-tiny's."""
    with suppress(OSError, ValueError):
        saved = json.loads(path.read_bytes())
        if isinstance(saved, dict) and saved.get("model_type") == "sam2":
            return saved
    return {}
