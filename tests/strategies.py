"""Policies and answers for the questions in support.py, and a way to damage any JSON document."""

from copy import deepcopy

from hypothesis import strategies as st

from tests.support import ANSWERS

shares = st.integers(0, 20).map(lambda steps: steps / 20)


def _range(values):
    pairs = st.tuples(values, values).map(sorted)
    sides = st.sampled_from([("min",), ("max",), ("min", "max")])
    return st.builds(lambda pair, keys: {key: pair[key == "max"] for key in keys}, pairs, sides)


def _with_floors(name, values):
    floor = st.fixed_dictionaries({"min": shares})
    return st.fixed_dictionaries({name: values}, optional={"confidence": floor, "probability": floor})


_labels = st.sampled_from(["low", "high"])
_label_sets = st.one_of(
    _labels,
    st.fixed_dictionaries({"in": st.lists(_labels, min_size=1, unique=True)}),
    st.fixed_dictionaries({"not_in": st.lists(_labels, max_size=1)}),
)
_PREDICATES = {
    "clear": st.fixed_dictionaries({"noul": _range(shares)}),
    "risk": _with_floors("choice", _label_sets),
    "quality": _with_floors("score", _range(st.integers(0, 3)) | st.fixed_dictionaries({"level": st.integers(0, 3)})),
}


def _rule(name):
    return st.fixed_dictionaries(
        {"question": st.just(name), "pass": _PREDICATES[name]}, optional={"review": _PREDICATES[name]}
    )


policies = (
    st.lists(st.sampled_from(list(_PREDICATES)), min_size=1, unique=True)
    .flatmap(lambda names: st.tuples(*map(_rule, names)))
    .map(lambda rules: {"rules": list(rules)})
)


@st.composite
def answer_sets(draw):
    low = draw(st.integers(0, 20))
    cuts = [0, *sorted(draw(st.lists(st.integers(0, 20), min_size=3, max_size=3))), 20]
    levels = [cuts[level + 1] - cuts[level] for level in range(4)]
    risk = {"choice": "low" if low >= 10 else "high", "probabilities": {"low": low / 20, "high": (20 - low) / 20}}
    quality = {
        "score": sum(level * steps for level, steps in enumerate(levels)) / 20,
        "probabilities": {str(level): steps / 20 for level, steps in enumerate(levels)},
    }
    return {
        "clear": {"type": "noul", "noul": draw(shares)},
        "risk": {**ANSWERS["risk"], **risk, "confidence": draw(shares)},
        "quality": {**ANSWERS["quality"], **quality, "confidence": draw(shares)},
    }


_ODD = [None, True, -1, 0, 2, 0.5, 1.5, "", "low", "noul", [], ["low"], ["a", "b"], [None], {}, {"min": 0.5}, {"x": 1}]
_KEYS = ["x", "min", "max", "level", "in", "noul", "choice", "confidence", "review", "criteria", "true", "version"]


@st.composite
def damaged(draw, documents):
    """A document with one value replaced, removed or added."""
    document = deepcopy(draw(documents))

    def containers(value):
        if isinstance(value, dict | list):
            yield value
            for member in value.values() if isinstance(value, dict) else value:
                yield from containers(member)

    found = list(containers(document))
    target = found[draw(st.integers(0, len(found) - 1))]
    keys = list(target) if isinstance(target, dict) else list(range(len(target)))
    odd = deepcopy(draw(st.sampled_from(_ODD)))
    action = draw(st.sampled_from(["replace", "remove", "add"] if keys else ["add"]))
    if action == "replace":
        target[draw(st.sampled_from(keys))] = odd
    elif action == "remove":
        del target[draw(st.sampled_from(keys))]
    elif isinstance(target, dict):
        target[draw(st.sampled_from(_KEYS))] = odd
    else:
        target.append(odd)
    return document
