"""What a dry run says that the model will weigh. None of this runs a model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgevet import Choice, JudgevetError, Noul, Score
from judgevet.local import LocalProvider
from judgevet.local.prose import prose
from tests.support import failure, judgevet, write

REFUND = "Does the customer want a refund"
WANTS = {"wordings": ["Yes, the customer wants a refund.", "The customer wants a refund."]}
SHIPPED = {"wordings": ["Yes, the order has shipped.", "The order has shipped."]}
ANSWERED = {"context": "Refunds take five days.", "answer": "It takes a week. Call us."}


def shown(question, state=None):
    question = Noul(instructions=question) if isinstance(question, str) else question
    return LocalProvider().workload({"q": question}).to_json(state)["q"]


STATEMENTS = {
    "Is this spam?": "this is spam.",
    "Is this hate speech?": "this is hate speech.",
    "Is this movie good?": "this movie is good.",
    "Is the tone of the reply polite?": "the tone of the reply is polite.",
    "Is the customer's account locked?": "the customer's account is locked.",
    "Are there any personal details?": "there are some personal details.",
    "Does this request a refund?": "this requests a refund.",
    "Does this request mention a deadline?": "this request mentions a deadline.",
    "Does the note explicitly ask for a refund?": "the note explicitly asks for a refund.",
    "Does it grant a licence (incl. to agents) for resale?": "it grants a licence (incl. to agents) for resale.",
    "Does it ship to the U.S. Virgin Islands?": "it ships to the U.S. Virgin Islands.",
    "Doesn\u2019t it work?": "it works.",
    "Do the tests pass?": "the tests pass.",
    "Has the issue been resolved?": "the issue has been resolved.",
    "Should this ticket be escalated?": "this ticket should be escalated.",
    "Is the review positive or not?": "the review is positive.",
    "Based on the text, is the user angry?": "based on the text, the user is angry.",
    "Read the review and decide whether it is positive.": "it is positive.",
    "Return true if the reply is rude, otherwise false.": "the reply is rude.",
    "Flag emails in which a gift is offered.": "a gift is offered.",
    "The user wants a refund, right?": "the user wants a refund.",
    "is the customer angry": "the customer is angry.",
    "The customer is angry": "the customer is angry.",
    "Spam?": "this text is spam.",
    "Any threats?": "this text contains threats.",
    "Contains PII?": "this text contains PII.",
    "Is this a P1? P1 means the site is down.": "the site is down.",
    "A VIP is anyone with gold status. Is the customer a VIP?": "the customer is anyone with gold status.",
}


@pytest.mark.parametrize(("question", "statement"), STATEMENTS.items())
def test_a_question_becomes_a_statement(question, statement):
    assert shown(question)["weighs"]["wordings"][0] == f"Yes, {statement}"


@pytest.mark.parametrize(
    "condition",
    [
        "? Answer no if the order has shipped.",
        "? If the order has shipped, the answer is no.",
        ", unless the order has shipped?",
        " (unless the order has shipped)?",
        "? The order must not have shipped.",
        "? Say no when:\n- the order has shipped",
    ],
)
def test_a_condition_is_used_however_it_is_put(condition):
    assert shown(REFUND + condition)["weighs"] == {"all": [WANTS, {"not": [SHIPPED]}]}


@pytest.mark.parametrize(
    "question",
    [
        Noul(instructions=f"{REFUND}? This only applies to unshipped orders."),
        Noul(instructions=f"{REFUND}? Note: shipped orders are not eligible."),
        Noul(instructions="What does the customer want?"),
        Choice(instructions="Which team? Escalate if it is a weekend.", criteria={"billing": None, "sales": None}),
    ],
)
def test_a_rule_that_cannot_be_applied_is_refused_with_the_way_to_rewrite_it(question):
    with pytest.raises(JudgevetError, match=r"cannot apply .*Write it as .* if \.\.\."):
        LocalProvider().system_one("Hello.", {"q": question})


@pytest.mark.parametrize("lack", ["Is it free of {}?", "Does it fail to mention {}?", "It contains no {}"])
def test_what_a_text_lacks_is_weighed_as_what_it_has(lack):
    [present] = shown(lack.format("prices"))["weighs"]["not"]
    assert present["wordings"][1] in ("It contains prices.", "It mention prices.")


def test_a_rule_for_a_label_is_one_more_claim_for_it():
    labels = {"billing": "Charges", "sales": None, "other": "Partnerships and the press, or anything else"}
    weighs = shown(Choice(instructions="Which team? Choose sales if they ask for a quote.", criteria=labels))["weighs"]
    assert weighs == {
        "billing": ["Which team? Billing: Charges."],
        "sales": ["Which team? Sales.", "Which team? They ask for a quote."],
        "other": ["Which team? Partnerships and the press.", "(no other option fits)"],
    }


@pytest.mark.parametrize(
    ("question", "relation"),
    [
        ("Does the answer follow from the context?", "supports"),
        ("Does `context` support `answer`?", "supports"),
        ("Is the response fully backed up by the retrieved passage?", "supports"),
        ("Is the answer grounded?", "supports"),
        ("Given the context, is the answer correct?", "supports"),
        ("Is the answer free of hallucinations?", "supports"),
        ("Does the answer make claims not supported by the source?", "not supports"),
        ("Does the answer add information that is not in the context?", "not supports"),
        ("Does the answer contradict the context?", "contradicts"),
    ],
)
@pytest.mark.parametrize("state", [ANSWERED, "context: {context}\nanswer: {answer}".format(**ANSWERED)])
def test_a_comparison_finds_its_two_fields(question, relation, state):
    found = shown(question, state)
    assert (found["source"], found["relation"]) == ("context", relation)
    assert found["weighs"] == {"all": ["It takes a week.", "Call us."]}


@pytest.mark.parametrize(
    ("question", "state", "fields"),
    [
        ("Is `answer` polite?", ANSWERED, ["answer"]),
        ("Does the context or the answer mention money?", ANSWERED, ["context", "answer"]),
        ("Does the customer support the plan?", {"customer": "A-17", "plan": "Pro", "text": "I love it."}, None),
        ("Is the message related to billing?", {"subject": "My invoice is wrong", "message": "See the subject"}, None),
    ],
)
def test_only_fields_that_are_surely_named_are_read_alone(question, state, fields):
    found = shown(question, state)
    assert (found.get("fields"), "source" in found, "cannot_tell" in found) == (fields, False, False)


def test_a_dry_run_shows_what_is_weighed_and_what_is_skipped(folder):
    arguments = ("Hello", "--provider=local", "--questions-file=q.json", "--dry-run", "--json")
    write("q.json", {"q": {"type": "noul", "instructions": f"We sell lamps. {REFUND}? Answer yes or no."}})
    assert json.loads(judgevet(*arguments).stdout)["request"]["zero_shot"] == {
        "q": {"weighs": WANTS, "background": ["We sell lamps."], "skips": ["Answer yes or no."]}
    }
    write("q.json", {"q": {"type": "noul", "instructions": f"{REFUND}? Never for lamps."}})
    assert failure(judgevet(*arguments))["kind"] == "capability"


VOCABULARY = """is does has can isn't this the any there or and not of if unless only yes no means whether answer
    context by supported `answer` request user's ( ) , ; ? . : - {} \\1 é"""
WORDS = [*VOCABULARY.split(), "\n-"]
WORDINGS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).map(" ".join) | st.text(min_size=1)


@given(WORDINGS.filter(str.strip), WORDINGS, st.sampled_from(["Hello.", ANSWERED, [1]]))
def test_any_wording_is_read_or_refused(wording, description, state):
    for question in (
        Noul(instructions=wording, criteria={"true": description, "false": description}),
        Choice(instructions=wording, criteria={"yes": description, "other": None}),
        Score(instructions=wording, criteria=["low", f"high {description}"]),
    ):
        try:
            assert shown(question, state).keys() & {"weighs", "cannot_tell"}
        except JudgevetError as error:
            refusal = str(error)
            assert "cannot apply" in refusal


def test_a_structured_state_keeps_every_key_and_value():
    state = {"order_id": 7, "isPaid": False, "items": [{"name": "vase"}, None], "notes": {}}
    assert prose(state) == "order id: 7. is Paid: false. items: name: vase. null. notes: {}."
