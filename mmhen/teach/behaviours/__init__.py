"""Teaching a classifier of behaviour from short clips."""
