"""The JSON Schemas accept what the parsers accept, apart from what a schema cannot know."""

import json
from importlib.resources import files

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from judgevet import JudgevetError, parse_questions
from judgevet.manifest import read_manifest
from judgevet.policy_json import policy_from_json
from tests.strategies import damaged, policies
from tests.support import QUESTIONS, ROOT, image_bytes, write

MANIFEST = {
    "images": [{"id": "a", "path": "a.png", "media_type": "image/png"}],
    "by_question": {"clear": ["a"]},
    "required": ["clear"],
}


def agree(name, document, parse, beyond_a_schema=()):
    schema = json.loads(files("judgevet").joinpath(f"schemas/{name}.schema.json").read_text())
    valid = Draft202012Validator(schema).is_valid(document)
    try:
        parse(document)
        refusal = None
    except JudgevetError as error:
        refusal = str(error)
    if refusal is None or not any(words in refusal for words in beyond_a_schema):
        assert valid == (refusal is None), refusal
    return valid


@settings(max_examples=400)
@given(damaged(st.just({**QUESTIONS, "bare": {"type": "noul", "criteria": {"true": "Yes", "false": None}}})))
def test_questions(document):
    agree("questions", document, lambda value: parse_questions(json.dumps(value)))


@settings(max_examples=400)
@given(policies | damaged(policies))
def test_policy(document):
    agree("policy", document, policy_from_json, ["min is above max", "has the same question"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.just(MANIFEST) | damaged(st.just(MANIFEST)))
def test_manifest(folder, document):
    (folder / "a.png").write_bytes(image_bytes())
    beyond = ["names no file", "not among the images", "no question uses"]
    agree("manifest", document, lambda value: read_manifest(write("m.json", value)), beyond)


@pytest.mark.parametrize("path", ["examples/policy.json", "tests/fixtures/policy-v1.json"])
def test_real_policies_are_valid(path):
    assert agree("policy", json.loads((ROOT / path).read_text()), policy_from_json)
