"""The stored model, and MLflow."""
