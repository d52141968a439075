import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgevet import Noul
from judgevet.local.prose import prose
from judgevet.local.zero_shot.claims import noul_claims

STATEMENTS = {
    "Is this spam?": "This is spam.",
    "Is this message spam?": "This message is spam.",
    "Is this hate speech?": "This is hate speech.",
    "Is this movie good?": "This movie is good.",
    "Is this a billing issue?": "This is a billing issue.",
    "Is this related to billing?": "This is related to billing.",
    "Is the tone of the reply polite?": "The tone of the reply is polite.",
    "Is the customer's account locked?": "The customer's account is locked.",
    "Is the customer at risk of leaving?": "The customer is at risk of leaving.",
    "Are there any personal details?": "There are some personal details.",
    "Was the package damaged in transit?": "The package was damaged in transit.",
    "Does this request a refund?": "This requests a refund.",
    "Does this request mention a deadline?": "This request mentions a deadline.",
    "Does the pull request change the public API?": "The pull request changes the public API.",
    "Does the text not mention any price?": "The text does not mention any price.",
    "Doesn\u2019t it work?": "It doesn't work.",
    "Do the tests pass?": "The tests pass.",
    "Did the agent resolve the problem?": "The agent did resolve the problem.",
    "Has the issue been resolved?": "The issue has been resolved.",
    "Should this ticket be escalated?": "This ticket should be escalated.",
    "Is it spam, or does it contain a threat?": "It is spam, or it contains a threat.",
    "Is the review positive or not?": "The review is positive.",
    "Based on the text, is the user angry?": "Based on the text, the user is angry.",
    "Determine whether the review is positive.": "The review is positive.",
    "Do you think the reply is rude?": "The reply is rude.",
    "The user wants a refund, right?": "The user wants a refund.",
    "Read the ticket. Is it urgent? Answer yes or no.": "It is urgent.",
    "is the customer angry": "The customer is angry.",
    "The customer is angry": "The customer is angry.",
    "Spam?": "This text is spam.",
    "Any threats?": "This text contains threats.",
    "Contains PII?": "This text contains PII.",
}


@pytest.mark.parametrize(("question", "statement"), STATEMENTS.items())
def test_a_question_becomes_a_statement(question, statement):
    assert noul_claims(Noul(instructions=question)) == ([statement], [], [])


def test_criteria_and_structured_instructions_become_claims():
    question = Noul(
        instructions={"question": "Is it urgent? Answer yes if there is a deadline.", "owner": "support"},
        criteria={"true": ["An outage", "Mentions lost revenue"], "false": "The customer can wait"},
    )
    assert noul_claims(question) == (
        ["It is urgent."],
        ["There is a deadline.", "This text is about an outage.", "This text mentions lost revenue."],
        ["The customer can wait."],
    )


WORDS = [
    "is",
    "does",
    "has",
    "can",
    "isn't",
    "this",
    "the",
    "any",
    "there",
    "or",
    "and",
    "not",
    "of",
    "if",
    "whether",
    "request",
    "user's",
    ",",
    "?",
    ".",
    ":",
    "{}",
    "é",
]


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join) | st.text(min_size=1).filter(str.strip))
def test_any_wording_gives_one_statement(wording):
    stated, _, _ = noul_claims(Noul(instructions=wording, criteria={"true": wording}))
    assert len(stated) == 1


def test_a_structured_state_keeps_every_key_and_value():
    state = {"order_id": 7, "isPaid": False, "items": [{"name": "vase"}, None], "notes": {}}
    assert prose(state) == "order id: 7. is Paid: false. items: name: vase. null. notes: {}."
