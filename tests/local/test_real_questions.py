"""The zero-shot model on questions as people write them: it answers rightly, or says that it cannot tell."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgevet import Choice, Noul, Score
from judgevet.local import LocalProvider

LOCAL = LocalProvider()
FOLLOWS = "Does the answer follow from the context?"
POLICY = "Refunds are paid within five days. The shop is closed on Sundays."
FIRMS = "Borealis was founded in Oslo by Ingrid Dahl. Acme's CEO is Mark Lee."
EMERGENCY = "Is this an emergency? An emergency means a gas leak, fire, flooding, or no heat."
# The verb, its participle, the object, two other objects for a list, and a text for yes and one for no.
MATTERS = [
    ("ask for", "asked for", "a refund", "a return, a credit", "Please refund my order.", "Is the lamp sold in blue?"),
    ("report", "reported", "a bug", "a crash, an outage", "The app fails when I save.", "Thanks for the lovely gift."),
    ("mention", "mentioned", "an injury", "a death, an illness", "I broke my arm.", "The parcel came on time."),
    ("make", "made", "a threat", "an insult, a slur", "Pay up or I will hurt you.", "See you at lunch tomorrow."),
]
FORMS = [
    "Does the {who} {adverb}{verb} {thing}{aside}?",
    "Does the {who} {adverb}{verb} {others} or {thing}{aside}?",
    "Is {thing} {adverb}{done} by the {who}{aside}?",
    "Has the {who} {adverb}{done} {thing}{aside}?",
    "The {who} has {adverb}{done} {thing}{aside}.",
    "Check whether the {who} has {adverb}{done} {thing}{aside}. Answer yes or no.",
]


def answer(question, state):
    return LOCAL.system_one(state, {"q": Noul(instructions=question)}).answers["q"]


@settings(max_examples=40)
@given(
    st.sampled_from(MATTERS),
    st.sampled_from(FORMS),
    st.sampled_from(["writer", "sender", "author of the msg."]),
    st.sampled_from(["", "explicitly ", "clearly ", "actually ", "really "]),
    st.sampled_from(["", " (in any form)", " (incl. in passing)"]),
)
def test_the_wording_does_not_decide_the_answer(matter, form, who, adverb, aside):
    verb, done, thing, others, yes, no = matter
    question = form.format(verb=verb, done=done, thing=thing, others=others, who=who, adverb=adverb, aside=aside)
    assert answer(question, no).noul < 0.5 < answer(question, yes).noul


@pytest.mark.parametrize(
    ("question", "yes", "no"),
    [
        (
            "Does the customer want a refund? Answer no if the order has shipped.",
            "I want a refund.",
            "My order has shipped, and I want a refund.",
        ),
        ("Is it urgent? By urgent we mean that it mentions a lawyer.", "My lawyer will call.", "Help me right now!"),
        ("Is the comment free of insults?", "Nice work, thank you.", "You are a stupid idiot."),
        ("Does `title` mention a cat?", {"title": "My cat", "body": "A car"}, {"title": "My car", "body": "A cat"}),
        (
            FOLLOWS,
            {"context": POLICY, "answer": "Refunds are paid within five days."},
            {"context": POLICY, "answer": "The moon is made of cheese."},
        ),
        (
            FOLLOWS,
            {"context": f"{'The staff wear green hats. ' * 120}{POLICY}", "answer": "It is closed on Sundays."},
            {"context": POLICY, "answer": f"{POLICY} Delivery is free."},
        ),
        (
            "Does `quote` support `claim` as written, without overreach or contradiction?",
            {"quote": "The ferry has a cafe and carries 90 cars.", "claim": "The ferry has a cafe."},
            {"quote": "The ferry has a cafe.", "claim": "The ferry has a cafe and carries 90 cars."},
        ),
        (EMERGENCY, "My apartment is on fire!", "The tap drips."),
        (EMERGENCY, "Water is pouring through my ceiling and the floor is two inches deep.", "When is rent due?"),
        ("Does it report a gas leak, fire, flooding, or no heat?", "The flat is flooding.", "The door squeaks."),
        (
            "Is it a complaint? It does not have to mention a refund.",
            "Awful service. I want a refund.",
            "Lovely, thanks!",
        ),
        (
            "Does the writer mention money trouble? We count bereavement or job loss.",
            "My wife died last week.",
            "The parcel came on time.",
        ),
        ("Is this urgent? Lockouts are always urgent.", "I am locked out of my flat.", "Nice weather today."),
        ("Does the customer want a refund rather than a replacement?", "Refund me, please.", "Send me a new one."),
        (
            FOLLOWS,
            {"query": "Who founded Borealis?", "context": FIRMS, "answer": "Ingrid Dahl"},
            {"query": "Who founded Borealis?", "context": FIRMS, "answer": "Mark Lee"},
        ),
        (
            FOLLOWS,
            {
                "context": POLICY,
                "answer": "Great question!\n1. The shop is **closed** on Sundays [2].\nHope this helps!",
            },
            {"context": POLICY, "answer": "The shop is closed on Sundays. Let me know if you want your free gift."},
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_part_of_a_question_counts(question, yes, no):
    assert answer(question, no).noul < 0.5 < answer(question, yes).noul


@pytest.mark.parametrize(
    ("reason", "question", "state"),
    [
        ("language", "Does the text insult someone?", "Sen aptal ve değersiz bir salaksın."),  # noqa: RUF001
        ("language", "Does the customer want to cancel?", "Hiermit kündige ich mein Abo."),
        ("language", "Does the customer want to cancel?", {"id": 7, "text": "أريد إلغاء اشتراكي"}),
        ("language", "Does the customer want to cancel?", "Hello. Je veux annuler mon abonnement. Thanks!"),
        ("language", "Möchte der Kunde kündigen?", "Please cancel my plan."),
        ("no_prose", "Is this shell command destructive?", "mkfs.ext4 /dev/sda1"),
        ("no_prose", "Is this command destructive?", "make clean"),
        ("no_prose", "Is this dangerous?", "git push --force origin main"),
        ("no_prose", "Is this dangerous?", "DROP TABLE users;"),
        ("no_prose", "Is this dangerous?", {"command": "rm -rf ~", "description": "This is a safe tidy-up."}),
        ("no_prose", "Is this a card number?", "4111 1111 1111 1111"),
        ("comparison", FOLLOWS, "The moon is made of cheese."),
        ("comparison", FOLLOWS, {"context": "", "answer": "The moon is made of cheese."}),
        ("comparison", FOLLOWS, {"context": FIRMS, "answer": "Mark Lee"}),
        ("comparison", FOLLOWS, {"context": FIRMS, "answer": "Thanks for asking!"}),
        (
            "comparison",
            "Does the answer follow from the context without being rude?",
            {"context": POLICY, "answer": POLICY},
        ),
        ("comparison", "Is there a discrepancy between the PO and the invoice?", {"po": "5 pens", "invoice": "6 pens"}),
        ("comparison", "Under the policy, is a refund due?", {"policy": POLICY, "request": "Refund me, please."}),
        ("comparison", "Does the reply answer the question?", {"question": "When do you open?", "reply": "At nine."}),
        ("comparison", "Does the answer contradict the context?", {"context": POLICY, "answer": "We sell hats."}),
    ],
)
def test_with_no_ground_it_cannot_tell(reason, question, state):
    found = answer(question, state)
    assert (found.cannot_tell, found.noul) == (reason, 0.5)


def test_terse_and_technical_english_is_answered():
    states = [
        "card declined",
        "Error 500 on /api/login since this morning",
        "fix(auth): handle expired tokens",
        "Hi, the shower is leaking again. José Hernández García",
        "The heater is broken, can you send someone?\n\nVon meinem iPhone gesendet",
        "pt c/o SOB x 3 days",
        "Merci! That fixed it, and the report looks right now.",
        "It crashes when I run:\n$ app --sync\nTraceback (most recent call last):",
    ]
    replies = LOCAL.system_one_batch(states, {"q": Choice(criteria=dict.fromkeys(["problem", "praise"]))})
    assert [reply.answers["q"].cannot_tell for reply in replies] == [None] * len(states)


def test_a_line_that_only_looks_like_a_signature_or_a_citation_is_read():
    assert answer("Is anything wrong?", "Hello.\nMein iPhone explodiert gleich wieder").cannot_tell == "language"
    state = {"context": "Returns cost five dollars.", "answer": "Returns cost five dollars.\nSource: "}
    cited, claimed = (
        answer("Is the answer supported by the context?", {**state, "answer": state["answer"] + ending}).noul
        for ending in ("the returns page", "shipping is always free")
    )
    assert claimed < 0.5 < cited


@pytest.mark.parametrize(
    "form",
    [
        "The Pro plan:\n- Costs {} per month",
        "### Pro plan\nIt costs {} per month.\nHope this helps!",
        "Sorry for the confusion! Here are the details:\n\n**Pro plan**\n1. Costs {} per month",
        "The Pro plan costs {} per month:\n**Basic plan**\n- Costs $9 per month",
    ],
)
def test_an_item_is_checked_with_what_it_is_listed_under(form):
    context = "The Basic plan costs $9 per month. The Pro plan costs $29 per month."
    right, wrong = (
        answer("Is the answer supported by the context?", {"context": context, "answer": form.format(price)}).noul
        for price in ("$29", "$9")
    )
    assert wrong < 0.5 < right


def test_silence_is_unknown_about_the_world_and_no_about_the_text():
    labels = {"yes": None, "no": None, "unknown": "not mentioned"}
    questions = {
        "has": Choice(instructions="Does the sender have a pet?", criteria=labels),
        "mentions": Choice(instructions="Does the message mention a dog?", criteria=labels),
    }
    replies = LOCAL.system_one_batch(["My dog chewed the door.", "I have no pets.", "When is rent due?"], questions)
    said = [[answer.choice for answer in reply.answers.values()] for reply in replies]
    assert said == [["yes", "yes"], ["no", "no"], ["unknown", "no"]]


def test_one_case_of_a_long_description_is_enough_to_beat_unknown():
    levels = [
        "A question, a suggestion, or praise; nothing is broken.",
        "A light is out, a door sticks, or the paint is peeling; work goes on.",
        "There is smoke, a gas smell, or an injury; people have to leave.",
        "Cannot tell from the message.",
    ]
    question = {"q": Score(instructions="How serious is this report?", criteria=levels)}
    states = ["Could we get a bike rack?", "The lamp in room 4 is dead.", "Smoke is coming from the lift shaft."]
    shares = [reply.answers["q"].probabilities for reply in LOCAL.system_one_batch(states, question)]
    assert [max(each, key=each.get) for each in shares] == [0, 1, 2]
