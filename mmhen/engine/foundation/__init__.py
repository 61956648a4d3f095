"""Foundation models that help with labelling."""
