"""The options and the output folder of `convert`."""
