"""Each outline format, read as regions on its image's frames."""
