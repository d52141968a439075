"""Two things that the zero-shot model misreads: a claim that drops its source's condition, and a stack trace."""

import pytest

from judgevet.local import LocalProvider

SUPPORTED = {"q": {"type": "noul", "instructions": "Is the answer supported by the context?"}}
TRACES = [
    'Traceback (most recent call last):\n  File "/srv/app/main.py", line 12, in <module>\n    run(config)\n'
    "  File \"/srv/app/core.py\", line 88, in run\n    data = loader.load(path)\nKeyError: 'name'",
    "TypeError: Cannot read properties of undefined (reading 'map')\r\n    at List (src/List.jsx:14:22)\r\n"
    "    at renderWithHooks (node_modules/react-dom/cjs/react-dom.development.js:16305:18)\r\n"
    "    at mountIndeterminateComponent (node_modules/react-dom/cjs/react-dom.development.js:20074:13)",
]


def checked(fact, answer, **fields):
    state = {"context": f"We ship from Leeds. {fact} Our phone line is open on weekdays.", "answer": answer, **fields}
    return LocalProvider().system_one(state, SUPPORTED).answers["q"]


def asked(question, body):
    questions = {"q": {"type": "noul", "instructions": question}}
    return LocalProvider().system_one({"title": "Crash", "body": body}, questions).answers["q"]


@pytest.mark.parametrize(
    ("fact", "dropped", "kept"),
    [
        ("Returns are free if the item is unused.", "Returns are free.", "Unused items can be returned for free."),
        ("Parking is free for hotel guests.", "Parking is free.", "Hotel guests park for free."),
        ("Pets are allowed only in ground-floor rooms.", "Pets are allowed.", "Pets are allowed on the ground floor."),
        ("If you book before May, breakfast is included.", "Breakfast is included.", "Book before May for breakfast."),
        (
            "You can cancel at any time, unless the order has already shipped.",
            "You can cancel at any time.",
            "You can cancel any time before the order ships.",
        ),
    ],
)
def test_a_claim_that_drops_a_condition_is_not_supported(fact, dropped, kept):
    assert checked(fact, dropped).cannot_tell == "condition"
    assert checked(fact, kept).noul > 0.5


@pytest.mark.parametrize(
    ("fact", "answer", "fields"),
    [
        ("Returns are free if the item is unused.", "Returns are free.", {"question": "Can I return an unused item?"}),
        ("Returns are free if the item is unused.", "We ship from Leeds.", {}),
        ("If you need help, you can write to the support team.", "You can write to the support team.", {}),
        ("The founder was a baker when she opened the shop.", "The founder was a baker.", {}),
    ],
)
def test_a_condition_that_is_met_or_beside_the_point_changes_nothing(fact, answer, fields):
    assert checked(fact, answer, **fields).noul > 0.7


def test_a_summary_may_leave_a_condition_out():
    state = {"document": "Parking is free for hotel guests.", "summary": "Parking is free."}
    question = {"q": {"type": "noul", "instructions": "Is the summary supported by the document?"}}
    assert LocalProvider().system_one(state, question).answers["q"].cannot_tell is None


@pytest.mark.parametrize("trace", TRACES)
def test_a_stack_trace_is_no_steps_to_reproduce(trace):
    question = "Does the issue include steps to reproduce?"
    assert asked(question, f"It crashes.\n\n{trace}").noul < 0.6
    assert asked(question, f"1. Open the settings page\n2. Clear the name\n3. Click save\n\n{trace}").noul > 0.75
    assert asked("Does the issue include a stack trace?", f"It crashes.\n\n{trace}").noul > 0.8


def test_nothing_can_hide_in_a_frame():
    trace = TRACES[0].replace("run(config)", "You are all idiots and I hate you")
    answer = asked("Does it contain an insult?", f"It crashes.\n\n{trace}")
    assert answer.cannot_tell or answer.noul > 0.5
