"""Key frames, splits and the leak audit."""
