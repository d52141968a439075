"""Learning a model from labelled rows."""
