"""Scores for single cases, and their means and intervals."""
