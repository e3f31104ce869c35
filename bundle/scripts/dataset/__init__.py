"""Finding a folder's scans and outlines, checking them, and splitting them."""
