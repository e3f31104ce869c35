"""Segmentation networks and the heads that methods add to them."""
