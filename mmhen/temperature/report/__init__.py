"""The report of temperatures and alerts."""
