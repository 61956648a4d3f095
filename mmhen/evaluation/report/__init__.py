"""Scores and comparisons as tables and figures."""
