"""Splitting labelled images by whole groups."""
