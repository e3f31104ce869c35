"""The results folder and its index."""
