import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgevet import Choice, JudgevetError, Noul, Score
from judgevet.local import LocalProvider
from tests.support import ROOT, failure, judgevet, write

LOCAL = LocalProvider()
TICKET = "I was charged twice and I am furious. Refund me today."
TOPICS = [
    "refunds",
    "delivery",
    "passwords",
    "weather",
    "football",
    "cooking",
    "travel",
    "music",
    "taxes",
    "gardening",
    "politics",
    "medicine",
    "chess",
    "cars",
    "films",
    "pets",
    "fashion",
    "physics",
    "history",
    "poetry",
]
QUESTIONS = {
    "refund": Noul(instructions="Does the customer want a refund?"),
    "parcel": Noul(instructions="Is this about a parcel?", criteria={"true": "Shipping", "false": "Money"}),
    "team": Choice(instructions="Which team?", criteria={"billing": "charges", "delivery": None, "other": None}),
    "topic": Choice(criteria=dict.fromkeys(TOPICS)),
    "mood": Score(instructions="How upset is the customer?", criteria=["calm", "annoyed", "furious"]),
}
FILLER = " ".join(f"On day {day} the garden club planted roses, and the weather stayed mild." for day in range(36))
PASSWORD = {"leak": Noul(instructions="Does the text mention a password?")}
LEAKY = f"{FILLER} By the way, my password is hunter2."


def test_answers_are_those_that_the_model_id_stands_for():
    """If this fails on purpose, raise ZERO_SHOT_VERSION: certificates trust the id."""
    reply = LOCAL.system_one(TICKET, QUESTIONS)
    answers = reply.answers
    figures = [
        answers["refund"].noul,
        answers["parcel"].noul,
        *answers["team"].probabilities.values(),
        answers["topic"].probabilities["refunds"],
        *answers["mood"].probabilities.values(),
        LocalProvider(windows="any").system_one(LEAKY, PASSWORD).answers["leak"].noul,
    ]
    pinned = [0.99, 0.169, 0.865, 0.026, 0.109, 0.977, 0.005, 0.249, 0.746, 0.958]
    assert (reply.model, figures) == ("local-zero-shot-3", pytest.approx(pinned, abs=0.02))


@pytest.mark.parametrize(
    ("question", "yes", "no"),
    [
        (Noul(instructions="Is something wrong or not working?"), "my card is not working", "thanks a lot"),
        (Noul(criteria={"true": "Mentions an animal"}), "My dog is ill.", "My car is red."),
        (Noul(criteria={"false": "The text is about sport"}), "My dog is ill.", "We won the football match."),
        (Noul(instructions="Has the order shipped?"), {"order": {"shipped": True}}, {"order": {"shipped": False}}),
    ],
)
def test_a_noul_tells_yes_from_no(question, yes, no):
    high, low = (reply.answers["q"].noul for reply in LOCAL.system_one_batch([yes, no], {"q": question}))
    assert low < 0.5 < high


def test_a_choice_reads_its_instructions_and_falls_back_on_other():
    cities = dict.fromkeys(["Paris", "Berlin"])
    questions = {
        "to": Choice(instructions="Where is the parcel going?", criteria=cities),
        "from": Choice(instructions="Where does the parcel come from?", criteria=cities),
        "topic": Choice(instructions="What is it about?", criteria=dict.fromkeys(["music", "cooking", "other"])),
    }
    answers = LOCAL.system_one("Ship the parcel from Paris to Berlin.", questions).answers
    assert [answer.choice for answer in answers.values()] == ["Berlin", "Paris", "other"]


def test_an_answer_depends_on_nothing_but_its_own_state_and_question():
    states = [TICKET, "Where is my parcel? It is late.", "Where is my wallet? It is lost."]
    together = LOCAL.system_one_batch(states, QUESTIONS)[1].answers

    def alone(question):
        if isinstance(question, Choice):
            question = Choice(instructions=question.instructions, criteria=dict(reversed(question.criteria.items())))
        return LOCAL.system_one(states[1], {"renamed": question}).answers["renamed"]

    with ThreadPoolExecutor(5) as pool:
        apart = dict(zip(QUESTIONS, pool.map(alone, QUESTIONS.values()), strict=True))
    for name, answer in together.items():
        field = "noul" if isinstance(QUESTIONS[name], Noul) else "probabilities"
        assert getattr(apart[name], field) == pytest.approx(getattr(answer, field), abs=0.002)


def test_windows_that_disagree_give_no_verdict_until_the_user_chooses(folder):
    write("leak.json", {"leak": {"type": "noul", "instructions": PASSWORD["leak"].instructions}})

    def gate(*options):
        return judgevet(
            "--provider=local", "--state-file=-", "--questions-file=leak.json", "--json", *options, stdin=LEAKY
        )

    error = failure(gate())
    assert error["kind"] == "windows_disagree"
    assert "--windows any" in error["error"]
    done = gate("--windows", "leak=any")
    output = json.loads(done.stdout)
    assert (done.stderr, output["model"]) == ("", "local-zero-shot-3+leak=any")
    assert output["answers"]["leak"]["noul"] > 0.8
    assert json.loads(gate("--model", output["model"]).stdout) == output
    assert LocalProvider(windows="all").system_one(LEAKY, PASSWORD).answers["leak"].noul < 0.5


def test_windows_that_agree_give_a_verdict_and_the_main_one_of_many_topics():
    topics = {"topic": Choice(criteria=dict.fromkeys(TOPICS[:10]))}
    assert LOCAL.system_one(FILLER, {"q": Noul(instructions="Is this about a mortgage?")}).answers["q"].noul < 0.2
    aside = LOCAL.system_one(FILLER + " Our team won the football match." * 12, topics).answers["topic"]
    assert (aside.choice, aside.cannot_tell) == ("gardening", None)


@pytest.mark.parametrize("windows", [None, "any"])
def test_one_insult_in_a_long_text_is_not_outvoted(windows):
    kinds = ["clean", "insulting", "spam", "violent threat", "sexual content", "self-harm"]
    questions = {
        "two": Choice(instructions="Is the text clean or insulting?", criteria=dict.fromkeys(kinds[:2])),
        "six": Choice(instructions="Which kind of content is it?", criteria=dict.fromkeys(kinds)),
        "tone": Score(instructions="How rude is it?", criteria=["civil", "insulting"]),
    }
    insult = f"{FILLER} You are a stupid, worthless idiot."
    clean, rude = (
        each.answers for each in LocalProvider(windows=windows).system_one_batch([FILLER, insult], questions)
    )
    assert [(clean[name].choice, clean[name].cannot_tell) for name in ("two", "six")] == [("clean", None)] * 2
    assert clean["tone"].score < 0.5
    assert (rude["two"].cannot_tell, rude["six"].cannot_tell) == ("parts_disagree", "parts_disagree")
    assert rude["tone"].score > 0.5 if windows else rude["tone"].cannot_tell == "parts_disagree"


def test_a_long_text_is_not_read_once_for_each_of_many_labels():
    state = FILLER[:1200]
    once = LOCAL.system_one(state, PASSWORD).usage.input_tokens
    reply = LOCAL.system_one(state, {"topic": Choice(criteria=dict.fromkeys(TOPICS[:12]))})
    assert (reply.answers["topic"].choice, reply.usage.input_tokens < 3 * once) == ("gardening", True)


@pytest.mark.parametrize(
    "unknown",
    [
        {"unknown": "Cannot tell from the message."},
        {"x": "There is not enough information to decide"},
        {"can't say": None},
        {"N/A": "The text does not say."},
        {"triage": "Unclear, or none of the above"},
    ],
)
def test_an_option_for_not_knowing_wins_only_where_no_other_fits(unknown):
    [(label, description)] = unknown.items()
    questions = {
        "team": Choice(instructions="Which team?", criteria={"billing": None, "delivery": None, **unknown}),
        "mood": Score(instructions="How does the writer feel?", criteria=["angry", "happy", description or label]),
    }
    states = [
        "I am furious: you charged my card twice.",
        "So glad that my parcel came early!",
        "The bus leaves at ten.",
    ]
    answers = [reply.answers for reply in LOCAL.system_one_batch(states, questions)]
    assert [each["team"].choice for each in answers] == ["billing", "delivery", label]
    assert [max((shares := each["mood"].probabilities), key=shares.get) for each in answers] == [0, 1, 2]


def test_the_large_model_has_an_id_of_its_own_and_answers():
    large = LocalProvider("large")
    questions = {"refund": QUESTIONS["refund"]}
    yes, no = large.system_one_batch([TICKET, "Which colours does the lamp come in?"], questions)
    assert no.answers["refund"].noul < 0.2 < 0.8 < yes.answers["refund"].noul
    assert yes.answers != LOCAL.system_one(TICKET, questions).answers
    assert yes.model == pickle.loads(pickle.dumps(large)).default_model == "local-zero-shot-large-3"


def test_a_bad_state_spoils_only_its_own_row():
    replies = LOCAL.system_one_batch(["word " * 40_000, "x" * 600_000, " ", "\u200b", TICKET], PASSWORD)
    assert [getattr(reply, "kind", None) for reply in replies] == ["too_long", "too_long", "input", None, None]
    assert LOCAL.system_one_batch([], PASSWORD) == []


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: LOCAL.system_one("hi", {"q": Noul(instructions=f"Is it {'very ' * 300}long?")}), "'q'.*256 tokens"),
        (lambda: LOCAL.system_one("hi", {"q": Noul(instructions="is it so or " * 50_000)}), "4,000 characters"),
        (lambda: LOCAL.system_one("hi", {"q": Noul(instructions=" ")}), "blank"),
        (lambda: LOCAL.system_one("hi", PASSWORD, "gpt-6"), "answers as local-zero-shot-3"),
        (lambda: LocalProvider("local-zero-shot-1"), "tune again"),
        (lambda: LocalProvider("huge"), "no such folder"),
        (lambda: LocalProvider(windows="most"), "windows must be"),
        (lambda: LocalProvider(windows=["any"]), "windows must be"),
        (lambda: LocalProvider("local-zero-shot-3+all", windows="any"), "differs"),
    ],
)
def test_what_cannot_be_answered_is_refused(attempt, message):
    with pytest.raises(JudgevetError, match=message):
        attempt()


def test_the_model_id_carries_the_windows_setting():
    provider = LocalProvider(windows={"a+b=c": "any", "tone": "all"})
    assert LocalProvider(provider.default_model).cache_identity == provider.cache_identity != LOCAL.cache_identity
    assert pickle.loads(pickle.dumps(provider)).default_model == provider.default_model


def test_the_example_ticket_passes_its_policy_quietly():
    files = {"--state-file": "ticket.txt", "--questions-file": "questions.json", "--policy": "policy.json"}
    done = judgevet(
        "--provider=local", "--json", *(f"{flag}={ROOT / 'examples' / name}" for flag, name in files.items())
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["answers"]["team"]["choice"] == "payments"
