"""A person's scan samples: drawing their moments, reading them, and correcting a model's shares by them."""
