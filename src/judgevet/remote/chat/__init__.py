"""Ordinary chat models as providers.

A question becomes one or more `polls`, each a short list of keys to answer with. `prompts` words a poll, a `formats`
class puts it on the wire, and `shares` reads a probability for each key from the reply. `dialect` drives them.
"""
