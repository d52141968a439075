"""Compare verdicts and detail strings with judgevet 0.23 on 10,000 generated policies and valid answers.

Usage: python -m tools.differential PEER_PYTHON. The same reader runs under both Pythons, each with its own judgevet.
"""

import json
import math
import random
import subprocess
import sys
from typing import Any

CASES = 10_000
LABELS = ["low", "it's high", 'say "x"', "ünknown", "4"]


def generate(chance: random.Random) -> dict[str, Any]:
    def number(most: float = 1) -> float:
        value = round(chance.uniform(0, most), chance.choice([0, 1, 1, 2, 16]))
        return int(value) if value.is_integer() and chance.random() < 0.5 else value

    def bounds(most: float) -> dict[str, float]:
        pair = dict(zip(("min", "max"), sorted((number(most), number(most))), strict=True))
        return {side: pair[side] for side in chance.choice([["min"], ["max"], ["max", "min"]])}

    questions, rules, answers = {}, [], {}
    for name in map(str, range(chance.randint(1, 4))):
        kind, count = chance.choice(["noul", "choice", "score"]), chance.randint(2, 5)
        weights = [chance.randint(0, 3) + (position == 0) for position in range(count)]
        shares = [weight / sum(weights) for weight in weights]
        floor = {"confidence": {"min": number()}} if chance.random() < 0.5 else {}
        if kind == "noul":
            criteria, predicate, answer = None, {"noul": bounds(1)}, [number()]
        elif kind == "choice":
            criteria = dict.fromkeys(LABELS[:count])
            predicate = {"choice": chance.choice(LABELS[:count]), **floor}
            answer = [LABELS[shares.index(max(shares))], number(), dict(zip(criteria, shares, strict=True))]
        else:
            criteria = LABELS[:count]
            predicate = {"score": chance.choice([bounds(count - 1), {"level": chance.randrange(count)}]), **floor}
            answer = [
                min(count - 1, math.fsum(level * share for level, share in enumerate(shares))),
                number(),
                criteria,
                shares,
            ]
        questions[name], answers[name] = (kind, criteria), answer
        rules.append({"question": name, "pass": predicate})
    chance.shuffle(rules)
    return {"questions": questions, "policy": json.dumps({"rules": rules}), "answers": answers}


def verdict(case: dict[str, Any]) -> object:
    import judgevet
    from judgevet.policy import evaluate_policy
    from judgevet.policy_json import parse_policy

    questions, answers = {}, {}
    for name, (kind, criteria) in case["questions"].items():
        questions[name] = getattr(judgevet, kind.title())(instructions="Well?", criteria=criteria)
        parts = [dict(enumerate(part)) if isinstance(part, list) else part for part in case["answers"][name]]
        answers[name] = getattr(judgevet, f"{kind.title()}Answer")(*parts)
    report = evaluate_policy(parse_policy(case["policy"], questions), answers)
    return [report.passed, [[rule.question, rule.passed, rule.detail] for rule in report.rules]]


def main() -> None:
    chance = random.Random(0)
    verdicts = [verdict(generate(chance)) for _ in range(CASES)]
    if len(sys.argv) == 1:
        print(json.dumps(verdicts))
        return
    theirs = json.loads(subprocess.run([sys.argv[1], "-I", __file__], stdout=subprocess.PIPE, check=True).stdout)
    differing = [pair for pair in zip(verdicts, theirs, strict=True) if pair[0] != pair[1]]
    print(
        f"{len(differing)} of {CASES:,} differ; {sum(passed for passed, _ in theirs):,} pass.", *differing[:5], sep="\n"
    )
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
