"""Where a chat model's probabilities come from. The mode and the prompt's version are part of the model's id."""

import re
from typing import Literal, NamedTuple, cast, get_args

from judgevet.documents import suggestion
from judgevet.errors import ConfigurationError

# Raise it whenever the prompts, the polls or the reading of a reply change answers. Certificates rely on it.
PROMPT_VERSION = 1

Mode = Literal["logprobs", "stated"]


class ChatModel(NamedTuple):
    name: str
    mode: Mode

    @property
    def id(self) -> str:
        return f"{self.name}+{self.mode}-{PROMPT_VERSION}"


def chat_model(given: str, modes: tuple[Mode, ...]) -> ChatModel:
    """From NAME, NAME+MODE or an id. `modes` are those that the service has, the default first."""
    parts = re.fullmatch(r"(.*?)(?:\+(logprobs|stated)(?:-(\d+))?)?", given, re.DOTALL)
    assert parts is not None
    name, mode, version = parts[1], cast(Mode, parts[2] or modes[0]), parts[3]
    if not name:
        raise ConfigurationError("a chat provider has no default model; give its name with `model`")
    if "+" in name and (
        hint := suggestion(name.rpartition("+")[2].lower().rstrip("-0123456789"), get_args(Mode), 0.75)
    ):
        raise ConfigurationError(f"`model`: no such mode after the +{hint}")  # a server may ignore the name
    if mode not in modes:
        raise ConfigurationError("`model`: this service gives no log-probabilities; leave out +logprobs")
    if version not in (None, str(PROMPT_VERSION)):
        raise ConfigurationError(f"`model`: this release has only the prompt {mode}-{PROMPT_VERSION}; tune again on it")
    return ChatModel(name, mode)
