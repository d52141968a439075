"""Answers with no training: a question becomes claims, which an entailment model weighs."""
