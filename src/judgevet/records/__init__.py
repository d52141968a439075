"""Saved answers: their format, scoring them under a policy, and exports."""
