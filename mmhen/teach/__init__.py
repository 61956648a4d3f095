"""Teaching a model from a few examples: `birds` finds them, and `behaviours` tells what they do."""
