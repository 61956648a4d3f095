"""Surface temperatures, cage mates and alerts, with their report."""
