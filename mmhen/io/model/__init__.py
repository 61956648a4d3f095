"""The model card, and exported models."""
