"""What surrounds a message must not decide the answer: a greeting, a signature, or a form's empty sections."""

import random

import pytest

from judgevet.local import LocalProvider, train
from tests.local.rows import COMPLAINTS, FOREIGN, QUESTIONS

FRAMES = (
    "Dear Support Team,\n{}\nKind regards,\nThe Front Office",
    "Hi there, {} Many thanks!",
    "Good morning,\r\n\r\n{}\r\n\r\nBest wishes\r\nAccounts\r\nExample Ltd, 12 High Street",
)
DESK = {"desk": QUESTIONS["desk"]}


def letters():
    chance = random.Random(0)
    return [
        (frame, frame.format(f"{complaint}, order {chance.randrange(9999)}."), desk)
        for frame in FRAMES * 2
        for desk, complaints in COMPLAINTS.items()
        for complaint in complaints
    ]


def test_a_greeting_makes_no_stranger_familiar_and_its_lack_no_usual_text_strange(tmp_path):
    train([{"state": text, "expected": {"desk": desk}} for _, text, desk in letters()], DESK, tmp_path / "m", fast=True)
    model = LocalProvider(tmp_path / "m")

    def said(text):
        answer = model.system_one(text, DESK).answers["desk"]
        return answer.cannot_tell or answer.choice

    assert {said(frame.format(text.rstrip(".?") + ".")) for frame in FRAMES for text in FOREIGN[:3]} == {"unfamiliar"}
    assert said("my parcel is lost, order 77.") == "B"
    # Words that only follow a courtesy are part of the message.
    assert said("Hello my parcel is lost, order 77.") == said("Order 77. Thanks. But my parcel is lost") == "B"


def test_a_question_about_the_signature_can_still_be_learnt(tmp_path):
    signed = {"signed": {"type": "noul", "instructions": "Does it say who wrote it?"}}
    rows = [{"state": text, "expected": {"signed": frame != FRAMES[1]}} for frame, text, _ in letters()]
    assert train(rows, signed, tmp_path / "m", fast=True).questions["signed"].accuracy > 0.95


@pytest.mark.parametrize("heading", ["### {}", "**{}**", "## {}:"])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("_No response_", False),
        ("1.\n2.\n3.", False),
        ("<!-- List the steps to reproduce it -->", False),
        ("1. Open a sheet\n2. Click Export\n3. Open the file", True),
    ],
)
def test_an_empty_section_is_not_taken_for_what_its_heading_names(heading, steps, expected):
    body = f"{heading.format('Steps to reproduce')}\n{steps}\n\n{heading.format('What happened')}\nThe file is corrupt."
    question = {"q": {"type": "noul", "instructions": "Does the issue include steps to reproduce?"}}
    noul = LocalProvider().system_one({"title": "Export broken", "body": body}, question).answers["q"].noul
    assert (noul > 0.5) == expected


def test_nothing_can_hide_in_the_heading_of_an_empty_section():
    question = {"q": {"type": "noul", "instructions": "Does it contain an insult?"}}
    body = "### You are all idiots\n_No response_\n### Version\n2.4"
    assert LocalProvider().system_one(body, question).answers["q"].noul > 0.8
