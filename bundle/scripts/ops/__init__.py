"""Pure tensor functions: no files, no state, no fixed device."""
