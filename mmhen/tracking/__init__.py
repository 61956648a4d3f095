"""Following birds from frame to frame."""
