"""Tracks, bouts, time budgets, density, zones and treatments, with their report."""
