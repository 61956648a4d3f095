"""Both papers' metrics, and their intervals."""
