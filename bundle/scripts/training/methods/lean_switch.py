"""Switch, cut down for a pretrained encoder, whose every pass is dear."""

from typing import Any

import torch
from torch import nn

from ...errors import UserError, check_share
from ...ops.losses import imagewise_dice_and_entropy
from ..method import Batch, Losses, Stage
from .blocks import Taught


class LeanSwitch(Taught):
    """Training on the outlines, then self-training with one student pass per image.

    It takes Switch's teacher, MSS and FDS from the same handlers. The FDS views are the student's only
    input, so the teacher's labels ask for the invariance that Switch's second pass does. The model
    is the teacher. With a `pretraining_share` of 1, it is plain training with averaged weights.

    Args:
        pretraining_share: The share of all steps that uses the outlines alone.
        patch_share: The share of an image's patches that the student sees, if its network can `glimpse`.
        **common: See `Method`.
    """

    is_replayable = True

    def __init__(self, *, pretraining_share: float = 0.3, patch_share: float = 0.5, **common: Any) -> None:
        super().__init__(**common)
        check_share("pretraining_share", pretraining_share)
        check_share("patch_share", patch_share)
        self.patch_share = patch_share
        self.required_handlers = ("ema", "pseudo_labels") if pretraining_share < 1 else ("ema",)
        self.stages = (
            Stage(name="supervised", share=pretraining_share, unlabeled=False),
            Stage(name="self-training", share=1 - pretraining_share, cost=2.5),
        )

    def candidates(self) -> dict[str, nn.Module]:
        return {"teacher": self.teacher}

    def check_batch(self, labeled: int, unlabeled: int) -> None:
        if self.stages[-1].share and labeled != unlabeled:
            raise UserError(
                "Switch pairs its images, so --labeled_batch and --unlabeled_batch must be equal, "
                f"not {labeled} and {unlabeled}."
            )

    def losses(self, batch: Batch) -> Losses:
        outlined = len(batch["image"])
        if "unlabeled" not in batch:
            yield {"supervised": self._imagewise(batch["image"], batch["label"], outlined).mean()}
            return
        images = torch.cat([batch.get(f"{name}_fds", batch[name]) for name in ("image", "unlabeled")])
        labels = torch.cat([batch["label"], batch["pseudo_label"]])
        if "base" in batch:  # Rolling by half pairs each labelled image with an unlabelled one.
            images, labels = (torch.where(batch["base"], v, v.roll(outlined, 0)) for v in (images, labels))
        supervised, pseudo = self._imagewise(images, labels, outlined).chunk(2)
        yield {"supervised": supervised.mean() / 2, "pseudo": pseudo.mean() / 2}

    def _imagewise(self, images: torch.Tensor, labels: torch.Tensor, outlined: int) -> torch.Tensor:
        """Half of the outlined images are seen whole, as every image is after training."""
        glimpse, whole = getattr(self.network, "glimpse", None), (outlined + 1) // 2
        if glimpse is None or self.patch_share == 1 or whole == len(images):
            return imagewise_dice_and_entropy(self.network(images), labels)
        return imagewise_dice_and_entropy(glimpse(images, self.patch_share, whole=whole), labels)
