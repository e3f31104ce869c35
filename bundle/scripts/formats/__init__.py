"""Files to and from pixels and masks. Nothing here imports torch."""
