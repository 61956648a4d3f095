"""The stage of an analysis that gives every tracked bird a behaviour."""
