"""From birds in frames to bouts, time budgets, temperatures and alerts."""
