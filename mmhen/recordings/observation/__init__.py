"""What a recording shows: its unobserved time, its disturbances, and where its camera pointed."""
