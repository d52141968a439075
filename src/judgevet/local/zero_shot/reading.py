"""What the model will weigh for a question and a state. Nothing here runs a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from judgevet import limits, reasons
from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.prose import prose
from judgevet.local.zero_shot import formulas
from judgevet.local.zero_shot.checked import read_checked
from judgevet.local.zero_shot.claim_limits import require_few_claims, too_wordy
from judgevet.local.zero_shot.comparisons import Comparison, comparison_in
from judgevet.local.zero_shot.fields import fields_of, surely_named
from judgevet.local.zero_shot.forms import with_empty_sections_named
from judgevet.local.zero_shot.formulas import Formula
from judgevet.local.zero_shot.instructions import Instructions, read_noul_instructions
from judgevet.local.zero_shot.nouls import noul_formula, statements_of
from judgevet.local.zero_shot.options import Option, read_options
from judgevet.local.zero_shot.sentences import pattern
from judgevet.questions import Noul, Question
from judgevet.state import State

_IMAGE = pattern(r"photo(?:graph)?|image|picture")
_ABOUT_AN_IMAGE = pattern(
    rf"\b(?:does|do) (?:the|this) (?:{_IMAGE.pattern})s? (?:show|depict)\b|\bin (?:the|this) photo"
)


@dataclass(frozen=True)
class Plan:
    """`premise` is the text to weigh claims against, and `read` the part of the state that it comes from.

    A `comparison` has `claims` of its own: the sentences of the field that it checks, but for those `skipped`.
    `beside` is all the text that is not its source.
    """

    read: Any
    premise: str
    comparison: Comparison | None = None
    claims: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    beside: str = ""
    cannot_tell: str | None = None


class Reading:
    """One question, as a `formula` if it is a Noul and otherwise as `options`."""

    def __init__(self, name: str, question: Question) -> None:
        self.name, self.question = name, question
        self.formula: Formula | None = None
        self.options: list[Option] = []
        self.instructions: Instructions
        if len(prose(question.instructions)) > limits.LOCAL_INSTRUCTION_CHARACTERS:
            raise too_wordy(name)
        if isinstance(question, Noul):
            # The lists are measured first, since wording a claim for each of their items would take long.
            require_few_claims(
                sum(len(side) for side in (question.criteria or {}).values() if isinstance(side, list)), 0
            )
            self.instructions = read_noul_instructions(question.instructions)
            self.formula = noul_formula(question, self.instructions)
            claims = [] if self.formula is None else list(formulas.claims_in(self.formula))
        else:
            self.options, self.instructions = read_options(question)
            claims = [claim for option in self.options for claim in option.claims + option.cases]
        if self.formula is None and not self.options:
            raise ProviderRequestError(f"question {name!r} is blank; write instructions or criteria")
        self.claims = tuple(dict.fromkeys(claims))
        require_few_claims(len(claims), sum(map(len, claims)))
        self.asked = " ".join(self.instructions.asked)
        self.background = " ".join(self.instructions.background)

    @property
    def main_claim(self) -> str:
        """One claim that stands for the question, for a trained model to read texts by."""
        if self.instructions.asked and self.formula is not None:
            return statements_of(self.instructions.asked[0])[0]
        wholes = [claim for option in self.options for claim in option.claims] or self.claims
        return wholes[-1] if wholes else self.options[-1].text

    def require_usable(self) -> None:
        if self.instructions.unusable:
            forms = (
                '"Answer yes if ...", "Answer no if ...", "Only answer yes if ..." or "TERM means ..."'
                if self.formula
                else '"Choose LABEL if ..."'
            )
            raise ProviderRequestError(
                f"question {self.name!r}: the local model cannot apply {self.instructions.unusable[0]!r:.200}. Write "
                f"it as {forms}, move it into the criteria, or ask it as a question of its own. A trained model or "
                "a stronger provider takes it as it is",
                kind=ErrorKind.CAPABILITY,
            )

    def plan(self, state: State) -> Plan:
        fields = fields_of(state)
        if _ABOUT_AN_IMAGE.search(self.asked) and not any(map(_IMAGE.search, fields)):
            return Plan(state, "", cannot_tell=reasons.NO_IMAGE)
        comparison = self._comparison(fields)
        if comparison is None:
            named = surely_named(self.asked, fields) if isinstance(state, Mapping) else []
            read = {name: fields[name] for name in named} if named and not self.instructions.conditions else state
            return Plan(read, prose(with_empty_sections_named(read)))
        # A condition on a comparison would be about one field, the other or both.
        conditioned = any(role in ("needed", "veto") for role, _ in self.instructions.conditions)
        if comparison.relation == "other" or self.options or conditioned:
            return Plan(state, "", cannot_tell=reasons.COMPARISON)
        source, checked = fields[comparison.source], fields[comparison.checked]
        read = {comparison.source: source, comparison.checked: checked}
        others = {name: text for name, text in fields.items() if name not in read}
        claims, skipped = read_checked(checked, others)
        if not claims:
            return Plan(state, "", cannot_tell=reasons.COMPARISON)
        beside = " ".join(text for text in (checked, *others.values()) if source not in text)
        return Plan(read, source, comparison, claims, skipped, beside)

    def _comparison(self, fields: Mapping[str, str]) -> Comparison | None:
        asked = self.instructions.asked
        if not asked:
            return None
        return comparison_in(statements_of(asked[0])[0] if self.formula else asked[0], fields, self.background)

    def to_json(self, state: State | None) -> dict[str, Any]:
        """For a dry run."""
        shown: dict[str, Any] = {}
        plan = self.plan(state) if state else None
        if plan and plan.cannot_tell:
            shown["cannot_tell"] = plan.cannot_tell
        elif plan and (comparison := plan.comparison):
            relation = f"not {comparison.relation}" if comparison.denied else comparison.relation
            shown |= {"source": comparison.source, "relation": relation, "weighs": {"all": plan.claims}}
        elif self.formula is not None:
            shown["weighs"] = formulas.to_json(self.formula)
        else:
            fallback = ["(no other option fits)"]
            shown["weighs"] = {
                each.name: each.claims + each.cases + (fallback if each.fallback else []) for each in self.options
            }
        if plan and plan.read is not state:
            shown["fields"] = list(plan.read)
        skipped = self.instructions.skipped + (plan.skipped if plan else [])
        return shown | {"background": self.instructions.background, "skips": skipped}
