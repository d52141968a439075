"""A misspelt option must never be ignored: text would go out unredacted, or no policy would apply."""

import inspect
from importlib import import_module

import pytest

from judgevet import wrap
from judgevet.batch import run_batch
from judgevet.testing import FakeSystemOnePort
from tests.support import NOUL, failure, judgevet, write

PUBLIC = [
    "",
    ".batch",
    ".judge",
    ".labelling",
    ".local",
    ".media",
    ".policy",
    ".policy_json",
    ".providers",
    ".testing",
    ".tuning",
]


@pytest.mark.parametrize("name", PUBLIC)
def test_no_public_function_takes_just_any_keyword(name):
    module = import_module(f"judgevet{name}")
    members = [getattr(module, member) for member in module.__all__]
    classes = [member for member in members if inspect.isclass(member) and not getattr(member, "_is_protocol", False)]
    methods = [method for each in classes for _, method in inspect.getmembers(each, inspect.isfunction)]
    ours = [
        each for each in (*members, *methods) if inspect.isfunction(each) and each.__module__.startswith("judgevet")
    ]
    assert ours
    assert [each.__qualname__ for each in ours if inspect.getfullargspec(inspect.unwrap(each)).varkw] == []


def test_a_misspelt_or_missing_keyword_is_a_type_error(folder):
    with pytest.raises(TypeError, match="redacter"):
        wrap(FakeSystemOnePort(), redacter=object())
    with pytest.raises(TypeError, match="polcy"):
        run_batch(["text"], NOUL, FakeSystemOnePort(), output="out.jsonl", polcy=object())
    with pytest.raises(TypeError, match="output"):
        run_batch(["text"], NOUL, FakeSystemOnePort())


@pytest.mark.parametrize("command", [("text",), ("text", "--dry-run"), ("batch", "--files", "a.txt")])
def test_windows_for_a_question_that_does_not_exist_is_a_usage_error(folder, command):
    write("a.txt", "text")
    done = judgevet(*command, "--questions-file=q.json", "--provider=local", "--windows=claer=any", "--json")
    assert "did you mean 'clear'" in failure(done, 2)["error"]


@pytest.mark.parametrize("name", PUBLIC)
def test_public_functions_document_their_parameters(name):
    """One that is another's twin may name that one instead."""
    module = import_module(f"judgevet{name}")
    functions = {member: getattr(module, member) for member in module.__all__}
    functions = {member: function for member, function in functions.items() if inspect.isfunction(function)}
    for member, function in functions.items():
        text = function.__doc__ or ""
        text += "".join(twin.__doc__ for other, twin in functions.items() if f"`{other}`" in text)
        assert [each for each in inspect.signature(function).parameters if f"`{each}`" not in text] == [], member
