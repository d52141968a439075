"""Interfaces that users call: they parse, call and render, with no rules of their own."""
