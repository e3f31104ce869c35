"""A SAM 2 with random weights, small enough for any test."""

import torch


def write_tiny_sam(folder):
    """Save it where `weights_dir=folder` finds it, and return that folder."""
    from transformers import Sam2Config, Sam2Model

    backbone = {
        "hidden_size": 4,
        "embed_dim_per_stage": [4, 8, 16, 32],
        "blocks_per_stage": [1, 1, 1, 1],
        "num_attention_heads_per_stage": [1, 1, 1, 1],
        "window_size_per_stage": [4, 4, 14, 7],
        "global_attention_blocks": [],
    }
    config = Sam2Config(
        vision_config={
            "backbone_config": {"model_type": "sam2_hiera_det_model", **backbone},
            "backbone_channel_list": [32, 16, 8, 4],
            "backbone_feature_sizes": [[112, 112], [56, 56], [28, 28]],
            "fpn_hidden_size": 16,
        },
        prompt_encoder_config={"hidden_size": 16, "image_size": 448},
        mask_decoder_config={"hidden_size": 16, "mlp_dim": 16, "num_attention_heads": 1},
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        sam = Sam2Model(config)
        for weight in sam.parameters():  # At their usual start, the logits are all but zero.
            torch.nn.init.normal_(weight, std=0.3)
    sam.save_pretrained(folder / "sam2.1-hiera-tiny")
    return folder
