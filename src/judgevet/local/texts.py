"""States as prose, within the local models' limits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from judgevet import limits
from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.runtime import Floats
from judgevet.local.engine.tokens import Tokenize
from judgevet.local.prose import prose
from judgevet.state import State, require_content, state_text

# Normalising can turn one character into eighteen. Text shorter than this is within the limit even then.
_SURELY_SHORT = limits.LOCAL_STATE_TOKENS // 20
# JSON spends up to six characters on one. Longer than this, it is refused without the time of turning it into prose.
_SURELY_LONG = 6 * limits.LOCAL_STATE_CHARACTERS

Integers = NDArray[np.int64]
NO_PICTURES = np.zeros((0, 3, 768), np.float32)


def checked_prose(state: State, tokenize: Tokenize) -> str:
    """The state as the models read it, if it is within their limits."""
    if len(state_text(require_content(state))) <= _SURELY_LONG:
        text = prose(state)
        if len(text) <= _SURELY_SHORT:
            return text
        if len(text) <= limits.LOCAL_STATE_CHARACTERS and len(tokenize([text])[0]) <= limits.LOCAL_STATE_TOKENS:
            return text
    raise ProviderRequestError(
        f"the state is over the local model's limit of {limits.LOCAL_STATE_TOKENS:,} tokens or "
        f"{limits.LOCAL_STATE_CHARACTERS:,} characters; split it, and judge the parts",
        kind=ErrorKind.TOO_LONG,
    )


class Texts:
    """`states` are what the texts were made from. `pictures` has, for each, what the image model made of its own."""

    def __init__(
        self, texts: Sequence[str], states: Sequence[State] | None = None, pictures: Sequence[Floats] | None = None
    ) -> None:
        self.texts, self.states = texts, texts if states is None else states
        self.pictures = [NO_PICTURES] * len(texts) if pictures is None else pictures
        self.tokens_read = np.zeros(len(texts), int)

    def __len__(self) -> int:
        return len(self.texts)

    def pick(self, rows: Integers) -> Texts:
        texts, states = [self.texts[row] for row in rows], [self.states[row] for row in rows]
        return Texts(texts, states, [self.pictures[row] for row in rows])
