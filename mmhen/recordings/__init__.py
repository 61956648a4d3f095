"""From files to cameras and clocks, and the time in which nothing was observed."""
