"""Running a model on frames. An exported model runs without torch."""
