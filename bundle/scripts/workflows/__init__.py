"""The launcher, the config loader and one runner per command."""
