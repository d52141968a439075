"""Pictures on the real image model. They are drawn here, so their labels are known."""

import io
import json
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from examples.parts.draw import washer
from judgevet import JudgevetError
from judgevet.judge import judge
from judgevet.local import LocalProvider, train
from judgevet.local.embedding import unit
from judgevet.local.engine.vision import caption_vectors, picture_vectors
from judgevet.local.images.captions import captions_of
from judgevet.local.zero_shot.reading import Reading
from judgevet.media import ImageAttachment, ImageEvidence
from judgevet.questions import as_questions
from tests.local.rows import QUESTIONS, STORED_MODEL, other_models
from tests.local.test_encoders import REFERENCE
from tests.local.tiny_models import CAPTIONS, WIDTH, shape_picture
from tests.support import ROOT, judgevet, write

SHAPE = {"type": "choice", "criteria": {"circle": "a red circle", "square": "a blue square"}}
PART = json.loads((ROOT / "examples" / "parts" / "questions.json").read_bytes())


def noul(instructions):
    return {"type": "noul", "instructions": instructions}


def attached(picture, name="a"):
    picture.save(data := io.BytesIO(), "PNG")
    return ImageAttachment(name, data.getvalue(), "image/png")


def ask(question, *pictures, state="", provider=None):
    images = [attached(picture, str(number)) for number, picture in enumerate(pictures)]
    evidence = ImageEvidence(images, {"q": [image.id for image in images]})
    return judge(provider or LocalProvider(), state, {"q": question}, evidence=evidence).response.answers["q"]


@pytest.mark.parametrize(
    ("instructions", "no", "yes"),
    [
        ("Does the photo show a dog or a cat?", (), ("a dog", "a cat")),
        ("Is there a person in the picture?", (), ("a person", "a man", "a woman")),
        ("Is a barcode visible?", (), ("a barcode",)),
        ("Is the photo free of people?", ("people", "a person", "a man", "a woman"), ()),
        ("Is the box in the photo damaged?", ("a box in perfect condition",), ("a box that is damaged",)),
        ("Is the item intact?", ("an object that is damaged",), ("an object that is intact",)),
        ("Any rust?", ("an object in perfect condition",), ("rust",)),
        ("Damaged?", ("an object in perfect condition",), ("an object that is damaged",)),
        ("Has the package been opened?", ("a package",), ("a package that is opened",)),
        ("Does the listing show a cat?", (), ("a cat",)),
        ("Is the shirt red?", ("a shirt",), ("a shirt that is red",)),
    ],
)
def test_a_question_becomes_descriptions(instructions, no, yes):
    assert captions_of(Reading("q", as_questions({"q": noul(instructions)})["q"])).descriptions == (no, yes)


@pytest.mark.parametrize(
    "question",
    [
        noul("Are there more than two people?"),
        noul("Does the photo show three dogs?"),
        noul("Does the label say 'fragile'?"),
        noul("Does the photo match the description?"),
        noul("Is the image in focus?"),
        noul("Should this claim be approved?"),
        noul("Is the person not wearing a helmet?"),
        noul("Does the photo show a dog? Answer no if it is a toy."),
        {"type": "choice", "instructions": "How many cars are there?", "criteria": {"one": None, "two": None}},
    ],
)
def test_a_question_that_needs_more_than_matching_is_turned_down(question):
    assert captions_of(Reading("q", as_questions({"q": question})["q"])).cannot_tell == "not_a_description"


def test_a_question_about_a_photo_that_was_not_given_is_not_answered_from_the_text():
    reply = LocalProvider().system_one("I sold my motorcycle.", {"q": noul("Does the photo show a motorcycle?")})
    assert reply.answers["q"].cannot_tell == "no_image"


def test_a_model_that_learnt_from_text_alone_refuses_images():
    with pytest.raises(JudgevetError, match="learnt without images"):
        ask(QUESTIONS["desk"], shape_picture("circle"), state="Hello", provider=LocalProvider(STORED_MODEL))


@other_models
def test_both_towers_match_transformers():
    pictures = picture_vectors([attached(shape_picture(shape)).data for shape in ("circle", "square")], bytes)
    np.testing.assert_allclose(unit(pictures[:, 0])[:, :WIDTH], REFERENCE["siglip pictures"], atol=0.012)
    np.testing.assert_allclose(unit(caption_vectors(CAPTIONS))[:, :WIDTH], REFERENCE["siglip captions"], atol=0.012)


@other_models
def test_a_policy_on_a_manifest_gets_a_real_verdict_and_each_question_sees_its_own_images(folder):
    shape = {**SHAPE, "criteria": {**SHAPE["criteria"], "insufficient_evidence": None}}
    write("q.json", {"front": shape, "back": shape, "billing": QUESTIONS["billing"]})
    write("p.json", {"rules": [{"question": "front", "pass": {"choice": "circle"}}]})
    for name, picture in {
        "c": shape_picture("circle"),
        "s": shape_picture("square"),
        "n": Image.effect_noise((99, 99), 60),
    }.items():
        picture.save(f"{name}.png")
    for front, status, label in (("c", 0, "circle"), ("n", 3, "insufficient_evidence")):
        images = [{"id": name, "path": f"{name}.png", "media_type": "image/png"} for name in (front, "s")]
        write("m.json", {"images": images, "by_question": {"front": [front], "back": ["s"]}, "required": ["front"]})
        files = ("--questions-file=q.json", "--policy=p.json", "--evidence-file=m.json")
        done = judgevet("I was charged twice.", "--provider=local", *files, "--json")
        answers = json.loads(done.stdout)["answers"]
        assert (done.returncode, answers["front"]["choice"], answers["back"]["choice"]) == (status, label, "square")
        assert answers["billing"]["noul"] > 0.5


@other_models
def test_it_cannot_tell_where_nothing_matches_or_the_parts_disagree():
    circle, square = shape_picture("circle"), shape_picture("square")
    animals = {"type": "choice", "criteria": {"dog": None, "cat": None}}
    assert ask(animals, circle).cannot_tell == "no_match"
    assert ask(SHAPE, circle, circle).choice == "circle"
    assert ask(SHAPE, circle, square).cannot_tell == "parts_disagree"
    assert ask(SHAPE, circle, state="This is a blue square.").cannot_tell == "parts_disagree"
    assert ask(SHAPE, circle, state="Please see the attached photo.").cannot_tell is None
    round_thing = noul("Does the photo show a red circle?")
    assert ask(round_thing, circle, square).cannot_tell == "parts_disagree"
    some, every = (ask(round_thing, circle, square, provider=LocalProvider(windows=rule)) for rule in ("any", "all"))
    assert every.noul < 0.5 < some.noul


@other_models
def test_it_learns_a_flaw_from_a_folder_and_knows_its_own_pictures(folder):
    chance = random.Random(1)
    for number in range(40):
        Path("photos", label := "Cracked" if number % 2 else "sound").mkdir(parents=True, exist_ok=True)
        washer(chance, number % 2).save(f"photos/{label}/{number}.JPG")
    Path("photos/sound/torn.jpg").write_bytes(Path("photos/sound/0.JPG").read_bytes()[:800])
    done = judgevet("train", "photos", "--questions-file", write("q.json", PART), "--output=m", "--holdout=0", "--json")
    assert "torn.jpg" in json.loads(done.stdout)["left_out"][0]
    model, [question] = LocalProvider("m"), PART.values()
    said = [ask(question, washer(chance, number % 2), provider=model).choice for number in range(10)]
    assert said == ["sound", "cracked"] * 5
    sound = [washer(chance, False) for _ in range(3)]
    assert ask(question, *sound, provider=model).choice == "sound"
    assert ask(question, *sound, washer(chance, True), provider=model).cannot_tell == "parts_disagree"
    assert ask(question, *sound, shape_picture("square"), provider=model).cannot_tell == "unfamiliar"
    for picture, is_seen in ((Image.open("photos/sound/0.JPG").resize((250, 250)), True), (washer(chance, 0), False)):
        evidence = ImageEvidence([attached(picture)], {"part": ["a"]})
        assert model.system_one_media("", PART, evidence=evidence).seen_in_training == is_seen
    with pytest.raises(JudgevetError, match="trained on images"):
        model.system_one("a washer", PART)


@other_models
def test_it_learns_from_an_image_with_its_text(folder):
    """Half of the rows are told by their text, and half by their picture."""
    chance = random.Random(2)

    def row(number):
        cracked, bent = number % 4 == 1, number % 4 == 3
        washer(chance, cracked).save(f"{number}.png")
        note = "The inspector found that it is bent." if bent else "The inspector has no remarks."
        return {"state": note, "images": [f"{number}.png"], "expected": {"q": cracked or bent}}

    question = noul("Should it be scrapped?")
    train(list(map(row, range(48))), {"q": question}, "m", holdout=0)
    for fresh in map(row, range(48, 56)):
        answer = ask(question, Image.open(fresh["images"][0]), state=fresh["state"], provider=LocalProvider("m"))
        assert (answer.cannot_tell, answer.noul > 0.5) == (None, fresh["expected"]["q"])
