"""One offline HTML page on what a policy does with labelled records."""

import heapq
import math
from base64 import b64encode
from collections import Counter
from typing import Any

import jinja2
import numpy as np

from judgevet.answers import ChoiceAnswer, NoulAnswer, ScoreAnswer
from judgevet.datasets.rows import AnyRows
from judgevet.errors import needs_extra
from judgevet.files import PathLike
from judgevet.outputs import FileKind, replacing, starts_with
from judgevet.pictures import thumbnail
from judgevet.policy import ValidatedPolicy, validate_policy
from judgevet.policy.clauses import describe, sureness_of
from judgevet.questions import AnyQuestions
from judgevet.records.replaying import AnyPolicy, AnyRecords, as_records, replay_rows
from judgevet.records.scoring import RowResult, RuleResult
from judgevet.records.summary import UNSCORED, Tally
from judgevet.state import state_text
from judgevet.tuning.bound import Curve
from judgevet.tuning.checking import CertificateCheck
from judgevet.tuning.goals import Targets, promise
from judgevet.tuning.result import Tuning
from judgevet.tuning.sample import state_key

REPORT = FileKind("a report", starts_with(rb"(?s)\s*<!doctype html>.{0,500}<title>judgevet report</title>"))
_MISTAKES = 15
_CONFUSIONS = 6
_THUMBNAIL_SIDE = 320


def write_report(
    path: PathLike,
    records: AnyRecords,
    policy: AnyPolicy,
    *,
    rows: AnyRows | None = None,
    questions: AnyQuestions | None = None,
    tuning: Tuning | None = None,
    check: CertificateCheck | None = None,
) -> None:
    """Write to `path` what `policy` does with `records`, whose `questions` are needed if they do not come with them.

    With `rows`, the input that the records came from, mistakes show their text. With `tuning`, the figures are those of
    its holdout. `check` adds the outcome of a certificate's check.
    """
    with needs_extra("tune"):
        from judgevet.tuning import charts

    saved = as_records(records, questions)
    validated = validate_policy(policy, saved.questions)
    findings = _Findings(validated)
    held_out = tuning.holdout_keys if tuning else None
    for result in replay_rows(saved, validated, rows=rows):
        if not held_out or (not result.unscored and state_key(result.record) in held_out):
            findings.add(result)

    summary = findings.tally.summary()
    certificate = validated.policy.certificate
    target = certificate.bounds["error"] if certificate else None
    if tuning is not None and isinstance(tuning.goal, Targets):
        target = tuning.goal.error
    left_out = summary.unscored if tuning is None else tuning.left_out
    curve = Curve.of(np.array(findings.trust), np.array(findings.wrong, dtype=bool), np.ones((1, len(findings.trust))))
    write_page(
        path,
        "report.html",
        sentences=_sentences(validated, tuning, check),
        certified=certificate is not None,
        alarmed=(tuning is not None and not tuning) or (check is not None and check.rejected),
        untuned=tuning is not None and not tuning,
        on_holdout=bool(held_out),
        description=validated.policy.description,
        models=sorted(findings.models),
        rules=[(rule.name, describe(rule), describe(rule.review)) for rule in validated.rules],
        summary=summary,
        unscored=[(count, UNSCORED[why]) for why, count in left_out.items()],
        curve=charts.error_curve(curve, summary.scores, target) if len(curve.floors) else None,
        reliability=charts.reliability(list(findings.forecasts.values())) if summary.scores.rows else None,
        colours=charts.COLOURS,
        confusions=findings.confusions.most_common(_CONFUSIONS),
        mistakes=[_mistake(sureness, result) for sureness, _, result in sorted(findings.mistakes, reverse=True)],
        has_text=rows is not None,
    )


def write_page(path: PathLike, template: str, **values: object) -> None:
    loader = jinja2.PackageLoader("judgevet.tuning", "")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    with replacing(path, REPORT) as file:
        file.write(environment.get_template(template).render(values).encode(errors="backslashreplace"))


class _Findings:
    def __init__(self, policy: ValidatedPolicy) -> None:
        self.tally = Tally()
        self.models: set[str] = set()
        self.trust: list[float] = []
        self.wrong: list[bool] = []
        self.forecasts: dict[str, list[tuple[float, bool]]] = {rule.name: [] for rule in policy.rules}
        self.confusions: Counter[tuple[str, str, str]] = Counter()
        self.mistakes: list[tuple[float, int, RowResult]] = []
        self._policy = policy

    def add(self, result: RowResult) -> None:
        self.tally.add(result)
        if result.record.model:
            self.models.add(result.record.model)
        if result.unscored:
            return
        trust, leanings = 1.0, []
        for checked, each in zip(self._policy.validated_rules, result.rule_results, strict=True):
            if each.answer.cannot_tell:
                trust = -math.inf
                leanings.append(0.5)
                continue
            answer, chance, came_true = each.answer, sureness_of(checked.rule, each.answer), each.cell.right
            if isinstance(answer, ChoiceAnswer) and not (came_true := answer.choice == each.label):
                self.confusions[checked.name, str(each.label), answer.choice] += 1
            if chance is None:
                chance = 1.0
            else:
                self.forecasts[checked.name].append((chance, came_true))
            # The curve moves the floors and nothing else, so a label or score outside the rule never passes on it.
            first = checked.clauses[0]
            in_reach = isinstance(answer, NoulAnswer) or first.holds(first.read(answer))
            trust = min(trust, chance if in_reach else -math.inf)
            leanings.append(1 - chance if isinstance(answer, ChoiceAnswer) and not in_reach else chance)
        cell = result.cell
        self.trust.append(trust)
        self.wrong.append(not cell.right)
        wrong_pass = cell.outcome == "pass" and not cell.right
        if wrong_pass or (cell.outcome == "fail" and cell.deserved):
            entry = (min(leanings) if wrong_pass else 1 - min(leanings), -len(self.trust), result)
            (heapq.heappush if len(self.mistakes) < _MISTAKES else heapq.heappushpop)(self.mistakes, entry)


def _sentences(policy: ValidatedPolicy, tuning: Tuning | None, check: CertificateCheck | None) -> list[str]:
    if tuning is not None:
        return tuning.sentences()
    certificate = policy.policy.certificate
    if certificate is None:
        return ["Not certified: these figures describe these rows, and promise nothing about others."]
    return [
        *(() if check is None else check.sentences()),
        f"Certified: {promise(certificate.bounds, certificate.confidence)}.",
    ]


def _mistake(sureness: float, result: RowResult) -> dict[str, Any]:
    at_fault = [each for each in result.rule_results if not (each.cell.right and each.report.passed)]
    return {
        "id": result.id,
        "kind": f"wrong {result.outcome}",
        "sureness": sureness,
        "answers": [(each.report.question, _said(each), _labelled(each)) for each in at_fault],
        "text": None if result.row is None else state_text(result.row.state),
        "thumbnails": [
            (photo.name, b64encode(thumbnail(photo.read(), _THUMBNAIL_SIDE)).decode())
            for photo in (result.row.item.photos if result.row else ())
        ],
    }


def _said(each: RuleResult) -> str:
    answer = each.answer
    if isinstance(answer, ChoiceAnswer):
        return answer.choice
    return f"score {answer.score:.2f}" if isinstance(answer, ScoreAnswer) else f"{answer.noul:.3g} for yes"


def _labelled(each: RuleResult) -> str:
    if isinstance(each.label, bool):
        return "yes" if each.label else "no"
    return f"level {each.label}" if isinstance(each.label, int) else str(each.label)
