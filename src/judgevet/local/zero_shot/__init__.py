"""Answers with no training: a question becomes claims, which an entailment model weighs.

`reading` turns a question, and then a state, into a plan. That needs no model, so a dry run can show it. `scores`
carries the plans out.
"""
