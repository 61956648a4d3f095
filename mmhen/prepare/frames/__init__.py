"""Key frames: the few frames of a video that are worth labelling."""
