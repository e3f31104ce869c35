"""The ways to start a workflow, and one runner for each."""
