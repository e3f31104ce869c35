"""From pixels to masks, for one image or a folder."""
