"""How well an analysis agrees with a person's scoring."""
