"""Finds how large the birds in a view are, and runs a model at that scale."""
