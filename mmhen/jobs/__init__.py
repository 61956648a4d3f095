"""Output folders, saved work, and jobs that run on a cluster."""
