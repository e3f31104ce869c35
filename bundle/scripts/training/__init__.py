"""The one trainer, its methods and handlers, and the batches that feed it."""
