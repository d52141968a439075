"""Text as a pretrained model's tokens. They are part of what a model id stands for, so they must never change."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import msgspec
import tokenizers
from tokenizers import normalizers

from judgevet.local.engine.models import LAYOUT_FILE, MINILM, TOKENIZER_FILE, Layout, Pretrained
from judgevet.local.engine.store import cached_folder, loading

Tokens = list[int]
Tokenize = Callable[[Sequence[str]], list[Tokens]]

# MiniLM's words end at punctuation, as Unicode 16 defines it. The library's table is older, so each character that it
# gets wrong is replaced by one that it gets right. The model knows none of these characters.
_NEWER_PUNCTUATION = (
    "[\u061d\u09fd\u0a76\u0c77\u0c84\u1b4e\u1b4f\u1b7d-\u1b7f\u2e43-\u2e4f\u2e52-\u2e5d\U00010d6e\U00010ead"
    "\U00010f55-\U00010f59\U00010f86-\U00010f89\U000113d4\U000113d5\U000113d7\U000113d8\U0001144b-\U0001144f"
    "\U0001145a\U0001145b\U0001145d\U00011660-\U0001166c\U000116b9\U0001183b\U00011944-\U00011946\U000119e2"
    "\U00011a3f-\U00011a46\U00011a9a-\U00011a9c\U00011a9e-\U00011aa2\U00011b00-\U00011b09\U00011be1"
    "\U00011c41-\U00011c45\U00011c70\U00011c71\U00011ef7\U00011ef8\U00011f43-\U00011f4f\U00011fff\U00012ff1\U00012ff2"
    "\U00016d6d-\U00016d6f\U00016e97-\U00016e9a\U00016fe2\U0001e5ff\U0001e95e\U0001e95f]"
)
_FORMER_PUNCTUATION = "[\u166d\U000111c9]"
_UNKNOWN_PUNCTUATION, _UNKNOWN_LETTER = "\u2e2e", "\u166c"


class Tokenizer:
    def __init__(self, model: Pretrained, folder: Path) -> None:
        with loading(folder):
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
            self.layout = msgspec.json.decode((folder / LAYOUT_FILE).read_bytes(), type=Layout)
        self._tokenizer.encode_special_tokens = True
        if model == MINILM:
            self._tokenizer.normalizer = normalizers.Sequence(
                [
                    self._tokenizer.normalizer,
                    normalizers.Replace(tokenizers.Regex(_NEWER_PUNCTUATION), _UNKNOWN_PUNCTUATION),
                    normalizers.Replace(tokenizers.Regex(_FORMER_PUNCTUATION), _UNKNOWN_LETTER),
                ]
            )
        self._markers = frozenset((self.layout.start, *self.layout.between, self.layout.end))
        # A space that ends the prompt belongs to the text's first token.
        prompt = self.layout.prompt.rstrip()
        self._space = self.layout.prompt.removeprefix(prompt)
        self._opening = [self.layout.start, *self._tokenizer.encode(prompt, add_special_tokens=False).ids]
        self.room = self.layout.length - len(self._opening) - 1

    def __call__(self, texts: Sequence[str]) -> list[Tokens]:
        """The tokens of whole texts, with no markers around them. Text that spells a marker does not become one."""
        encoded = self._tokenizer.encode_batch_fast([self._space + text for text in texts], add_special_tokens=False)
        return [self._unmarked(each.ids) for each in encoded]

    def marked(self, segments: Sequence[Tokens]) -> Tokens:
        """One text or a pair, as the model takes it."""
        first, *rest = segments
        second = [token for segment in rest for token in (*self.layout.between, *segment)]
        return [*self._opening, *first, *second, self.layout.end]

    def _unmarked(self, tokens: Tokens) -> Tokens:
        if self._markers.isdisjoint(tokens):
            return tokens
        return [self.layout.unknown if token in self._markers else token for token in tokens]


def offline_tokenizer(model: Pretrained) -> Tokenize:
    """For counting only, with no download. Until the model is in the cache, a word counts as one token."""
    folder = cached_folder(model)
    return _cached_tokenizer(model, folder) if folder.is_dir() else _one_token_a_word


_cached_tokenizer = cache(Tokenizer)


def _one_token_a_word(texts: Sequence[str]) -> list[Tokens]:
    return [[0] * len(re.findall(r"\w+", text)) for text in texts]
