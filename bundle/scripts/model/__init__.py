"""The stored model, the backend that runs it, and its exports."""
