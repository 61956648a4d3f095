"""Running a model on frames. An exported one runs without torch."""
