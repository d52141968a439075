"""Checks that are too slow, or need too much, for every run of the tests."""
