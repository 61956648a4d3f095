"""Pretrained weights: where they come from, and how they are loaded."""
