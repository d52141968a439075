"""Providers that answer questions."""
