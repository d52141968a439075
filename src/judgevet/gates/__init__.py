"""Gate folders: one folder is all that a deployed gate needs."""
