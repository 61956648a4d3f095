"""Grad-CAM, and its figure."""
