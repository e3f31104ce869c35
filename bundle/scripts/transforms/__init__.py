"""MONAI preprocessing and batched augmentation."""
