"""What our configs and checkpoints need under MMEngine's plain `Runner` and MMDetection's own tools."""
