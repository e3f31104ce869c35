"""What runs around a step: extra views, the teacher, validation, checkpoints and logs."""
