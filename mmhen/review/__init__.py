"""The local page on which a person marks birds, draws zones and checks results."""
