"""Training, checkpoints and inference on MMEngine."""
