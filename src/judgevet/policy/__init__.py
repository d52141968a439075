"""Acceptance policies: define rules, validate them against questions, then evaluate answers. No I/O happens here."""

from judgevet.errors import PolicyAnswerError, PolicyDefinitionError, PolicyError
from judgevet.policy.certificate import Certificate
from judgevet.policy.evaluation import PolicyReport, Result, RuleReport, evaluate_policy
from judgevet.policy.rules import ChoiceRule, In, NotIn, NoulRule, Policy, Rule, ScoreRule
from judgevet.policy.validation import ValidatedPolicy, validate_policy

__all__ = [
    "Certificate",
    "ChoiceRule",
    "In",
    "NotIn",
    "NoulRule",
    "Policy",
    "PolicyAnswerError",
    "PolicyDefinitionError",
    "PolicyError",
    "PolicyReport",
    "Result",
    "Rule",
    "RuleReport",
    "ScoreRule",
    "ValidatedPolicy",
    "evaluate_policy",
    "validate_policy",
]
