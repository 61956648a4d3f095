"""How far birds walk, how close they keep, and when they visit zones."""
