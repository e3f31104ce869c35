"""What the page may ask for, under `api/`."""
