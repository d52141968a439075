"""`tune` for several tiers: a policy for each, and one certificate for the whole."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from judgevet import limits
from judgevet.documents import encode
from judgevet.errors import InputError, UsageError
from judgevet.files import PathLike
from judgevet.gates.cascade import Cascade, Tier
from judgevet.gates.certificate import CascadeCertificate, tiers_fingerprint
from judgevet.gates.folder import GateSettings, TierSettings, publish, require_place_for_gate, usual_cost
from judgevet.identity import LOCAL_PROVIDER, TRAINED_PREFIX
from judgevet.judge import Gate
from judgevet.policy import Policy, ValidatedPolicy, validate_policy
from judgevet.policy.certificate import Answerer, Reference
from judgevet.policy.rules import require_one_sided
from judgevet.policy_file import save_tuned_policy
from judgevet.providers.registry import ProviderSettings, window_rules
from judgevet.questions import AnyQuestions
from judgevet.records.format import Records
from judgevet.records.replaying import AnyPolicy, AnyRecords, as_records
from judgevet.records.scoring import RowResult
from judgevet.tuning.agreement import agreeing_rules
from judgevet.tuning.tiered_bound import bounded_rules
from judgevet.tuning.tiered_rows import TieredRows
from judgevet.tuning.traffic import Traffic

UNKNOWN_PROVIDER = "unknown"


class CascadeTuning(Struct, frozen=True):
    """`cascade` is None where nothing was certified. Each tier settles some `rows`, and the rest go to people.

    With no labels, `sample_advised` is a larger sample for the last tier that would likely save calls on these rows.
    """

    cascade: Cascade | None
    rows: int
    tiers: dict[str, int] = {}
    notes: list[str] = []
    sample_advised: int | None = None

    @property
    def certified(self) -> bool:
        return self.cascade is not None

    def __bool__(self) -> bool:
        return self.certified

    def to_json(self) -> dict[str, Any]:
        certificate = self.cascade and self.cascade.certificate
        claims = (
            {name: getattr(certificate, name) for name in ("bounds", "confidence", "counts")} if certificate else {}
        )
        facts = {"rows": self.rows, "tiers": self.tiers, "sample_advised": self.sample_advised}
        return {"certified": self.certified, **claims, **facts}

    def sentences(self) -> list[str]:
        notes = list(self.notes)
        if self.sample_advised:
            notes.append(
                f"For the fewest calls to the last tier in all, ask it about a sample of {self.sample_advised:,} rows, "
                "and tune again."
            )
        if self.cascade is None or self.cascade.certificate is None:
            return [f"Not certified: these {self.rows:,} rows cannot show that the bound holds.", *notes]
        shares = [f"{name!r} settles {rows / self.rows:.1%}" for name, rows in self.tiers.items()]
        left = 1 - sum(self.tiers.values()) / self.rows
        return [
            f"Certified: {self.cascade.certificate.promise}.",
            f"Of these {self.rows:,} rows, {', '.join(shares)}, and {left:.1%} go to people.",
            *notes,
        ]


def tune_cascade(
    records: Sequence[AnyRecords],
    policy: AnyPolicy,
    *,
    output: PathLike | None = None,
    max_error: float | None = None,
    max_disagreement: float | None = None,
    confidence: float = 0.95,
    holdout: float = 0.25,
    seed: int = 0,
    assume_random: bool = False,
    questions: AnyQuestions | None = None,
) -> CascadeTuning:
    """Tune `policy` for each tier, from its `records`, cheapest first, and write the gate folder `output`.

    With labels, `max_error` bounds the wrong passes. Without, `max_disagreement` bounds the rows that end otherwise
    than with the last tier alone. Either holds with `confidence`. The `holdout` share of labelled rows, drawn by
    `seed`, only shows how far to trust each tier. `assume_random` and `questions` are as for `tune`.
    """
    bound = max_disagreement if max_error is None else max_error
    if bound is None or None not in (max_error, max_disagreement):
        raise UsageError("give either `max_error` or `max_disagreement`")
    if not (0 < bound < 1 and 0 < confidence < 1 and 0 <= holdout < 1):
        raise UsageError("the bound, `confidence` and `holdout` must be shares below 1; write 5% as 0.05")
    if not 2 <= len(records) <= limits.TIERS:
        raise UsageError(f"a cascade has 2 to {limits.TIERS} tiers; give the records of each, cheapest first")
    if output is not None:
        require_place_for_gate(output)
    first = as_records(records[0], questions)
    by_tier = [first, *(as_records(each, first.questions) for each in records[1:])]
    given = policy.policy if isinstance(policy, ValidatedPolicy) else policy
    intent = validate_policy(replace(given, certificate=None), first.questions)
    require_one_sided(intent.rules)
    rows = TieredRows(by_tier, intent)
    if max_error is None:
        found = agreeing_rules(rows, bound, 1 - confidence)
    else:
        found = bounded_rules(rows, bound, 1 - confidence, holdout, seed, assume_random=assume_random)
    if found.rules is None:
        return CascadeTuning(None, found.counts["rows"], notes=found.notes, sample_advised=found.sample_advised)
    gates = [Gate(first.questions, replace(intent.policy, rules=rules)) for rules in found.rules]
    settings = list(_tier_settings(by_tier, rows.models))
    tiers = [
        Tier(str(each.name), gate, ProviderSettings(), each.cost or 0)
        for each, gate in zip(settings, gates, strict=True)
    ]
    endings = list(rows.endings(Cascade(tiers)))
    certificate = CascadeCertificate(
        bounds={"disagreement" if max_error is None else "error": bound},
        confidence=confidence,
        counts=found.counts,
        tiers=[
            Answerer(model, *msgspec.structs.astuple(each.source))
            for each, model in zip(by_tier, rows.models, strict=True)
        ],
        rules=tiers_fingerprint(gates),
        reference=_reference(rows.firsts, endings),
    )
    cascade = Cascade(tiers, certificate.sealed())
    if output is not None:
        _write_gate(output, cascade, settings)
    settled = Counter(at for at, outcome in endings if outcome != "review")  # with no record, it is taken to
    notes = [
        f"Name the provider of {each.name!r} in gate.toml." for each in settings if each.provider == UNKNOWN_PROVIDER
    ]
    by_name = {tier.name: settled[at] for at, tier in enumerate(tiers)}
    return CascadeTuning(cascade, len(endings), by_name, [*found.notes, *notes], found.sample_advised)


def _reference(firsts: Sequence[RowResult], endings: Sequence[tuple[int, str | None]]) -> Reference:
    """Outcomes count only if all are known, since those that are known are no fair sample."""
    traffic, is_whole = Traffic(), all(outcome is not None for _, outcome in endings)
    for first, (position, outcome) in zip(firsts, endings, strict=True):
        traffic.add(outcome if is_whole else None, first, is_settled=position == 0)
    return traffic.reference()


def _tier_settings(by_tier: Sequence[Records], models: Sequence[str]) -> Iterator[TierSettings]:
    providers = [
        records.source.provider or (LOCAL_PROVIDER if model.startswith("local-") else UNKNOWN_PROVIDER)
        for records, model in zip(by_tier, models, strict=True)
    ]
    for position, (records, provider, model) in enumerate(zip(by_tier, providers, models, strict=True)):
        noted = records.meta.opened_with if records.meta else {}
        name = provider if providers.count(provider) == 1 and provider != UNKNOWN_PROVIDER else f"tier{position + 1}"
        yield TierSettings(
            name=name,
            provider=provider,
            model=noted.get("model", model),
            base_url=noted.get("base_url"),
            windows=window_rules(noted.get("windows") or ()),
            policy=f"policy-{position + 1}.json",
            cost=usual_cost(provider),
        )


def _write_gate(output: PathLike, cascade: Cascade, settings: list[TierSettings]) -> None:
    assert cascade.certificate is not None
    with tempfile.TemporaryDirectory() as scratch:
        files = {}
        for name, document in (("questions.json", cascade.questions), ("certificate.json", cascade.certificate)):
            files[name] = Path(scratch, name)
            files[name].write_bytes(msgspec.json.format(encode(document), indent=2) + b"\n")
        for position, (tier, each) in enumerate(zip(cascade.tiers, settings, strict=True)):
            files[each.policy] = Path(scratch, each.policy)
            save_tuned_policy(files[each.policy], tier.gate.policy or Policy([]))
            if cascade.certificate.tiers[position].model.startswith(TRAINED_PREFIX):
                name = f"./model-{position + 1}"
                files[name] = _model_files(Path(str(each.model)), Path(scratch, name), tier.name)
                settings[position] = replace(each, model=name)
        publish(output, GateSettings(certificate="certificate.json", tiers=settings), files)


def _model_files(folder: Path, copy: Path, tier: str) -> Path:
    if not (folder / "model.json").is_file():
        raise InputError(f"the trained model of {tier!r} is not where its records say; run this where batch was run")
    return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("earlier", "*.jsonl*", ".*"))
