"""Finding cases, splitting them and serving them to the engine."""
