"""A trained model: how it is stored, and how it answers."""
