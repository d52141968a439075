"""States about which an entailment model knows nothing: languages that it does not read, and commands, code or data."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

from judgevet import reasons
from judgevet.local.engine.tokens import Tokenize
from judgevet.local.zero_shot.sentences import sentences, word_set

# The model's vocabulary is in order of frequency, so an everyday English word is one token below this.
_EVERYDAY_TOKENS = 25_000
_UNCOMMON_SHARE = 0.3
# In log-odds against English. Names and chat spelling look foreign too, so a text with some English needs more.
_MARGIN, _MARGIN_BESIDE_ENGLISH = 8.0, 20.0
_NEIGHBOURS = {"en": "pcm", "ar": "ary arz", "zh": "wuu yue", "no": "nn", "hr": "bs"}
_FOREIGN_SHARE = 0.25
_WORD = re.compile(r"[^\W\d_]+")
_LATIN = re.compile(r"[a-zA-Z\u00c0-\u024f]")
# The small words that hold a sentence together, and that a command lacks.
_GLUE_WORDS = re.compile(
    r"(?<![-/.$])\b(?:I|[Aa]n?|[Tt]he|[Ii]s|are|was|were|be|been|[Mm]y|me|[Ww]e|[Yy]our?|our|[Ii]t|[Tt]his|that|of|to"
    r"|with|and|but|not|have|has|too|[Pp]lease|[Cc]an|will|[Ww]hat|[Ww]hy|[Hh]ow|at|on|by|after|when|for|from)"
    r"(?=[ ,.?!']|$)"
)
_CODE_SIGNS = re.compile(
    "|".join(
        [
            r"(?:^| )--?(?:[a-zA-Z]|9 )",  # an option
            r"(?:^| )[~.]{0,2}/(?:[\w*]|$)|\w\\\w|[a-z*]\.(?:py|sh|js|txt|log|json|ya?ml|sql|db|conf|env)\b",  # a path
            r"\w[(\[](?!\w+\): )\S|\w=\S| [=|<>]{1,2} |&&|[{}](?![$\d])(?<!\d.)|\$[a-zA-Z({]|;$|; (?:do|then) |</\w",
            r"^(?:def|import|return) ",
            r"^\S*[a-z][._/][a-z]\S*$|^[\w+/=-]{24,}$",  # an identifier, or encoded data
        ]
    )
)
_PROGRAM = re.compile(
    r"(?:\$ )?(?:sudo|rm|rmdir|ls|cd|cp|mv|dd|pwd|git|gh|docker|kubectl|helm|terraform|aws|gcloud|az|npm|npx|yarn|pip"
    r"|apt|brew|cargo|pytest|chmod|chown|curl|wget|ssh|scp|rsync|tar|grep|sed|awk|mkdir|mkfs\S*|systemctl|killall|pkill"
    r"|shutdown|reboot|psql|mysql|redis-cli|dropdb|crontab|bash|sh|whoami|echo|userdel|shred|passwd)(?: |$)"
    r"|(?i:select .+ from \w+ where|select \*|delete from \w+(?:;|$| where)|insert into \w+|update \w+ set \w+ ?="
    r"|(?:drop|truncate|alter|create) (?:table|database|schema|index) )"
)
_QUOTED = re.compile(r"""(?<!\w)(["']).{0,500}?\1|(?:^| )(?:#|//) .*|https?://\S+""")
_ASKS_ABOUT_CODE = re.compile(r"(?i)\b(?:commands?|shell|bash|script|sql|snippet|diff|tool call|th(?:is|e) code)\b")
_NAME_WORDS = word_set("al bin da de del der di dos el la van von y regards wishes you")
_PHONES = re.compile(r"iPhone|iPad|Android|Galaxy|Outlook")
_SENT = re.compile(r"(?i)sen[dt]|envoy|envia|inviat|verstuur|verzond|skicka|wysłan|отправлен|送信|发自")
_CODE_FIELDS = frozenset(("command", "cmd", "script", "sql", "argv", "tool_input"))


class Grounds:
    """It remembers its texts, since several questions are asked about each."""

    def __init__(self, tokenize: Tokenize, languages: Collection[str] = ("en",)) -> None:
        self._tokenize, self._languages = tokenize, languages
        self.reads_only_english = set(languages) == {"en"}
        self.is_foreign = cache(self._is_foreign)
        self._lines = cache(_prose_and_code)

    def missing(self, state: object, question: str) -> str | None:
        """Why the model cannot judge the state, or None. If the question is about code, prose beside it is no help."""
        prose, code = self._lines("\n".join(_texts_in(state)))
        about_code = _ASKS_ABOUT_CODE.search(question) or (isinstance(state, Mapping) and _CODE_FIELDS & state.keys())
        if about_code and (code or not any(map(_GLUE_WORDS.search, prose))):
            return reasons.NO_PROSE
        # The keys of an object can say enough by themselves: {"shipped": true, "order": "a_17"}.
        has_code = any(" " in line for line in code) if isinstance(state, Mapping) else code or not prose
        if has_code and not any(" " in line for line in prose):
            return reasons.NO_PROSE
        return reasons.LANGUAGE if self.is_foreign("\n".join(prose)) else None

    def _is_foreign(self, text: str) -> bool:
        if self.reads_only_english:
            return self._is_not_english(text)
        if not self._languages or not _WORD.search(text):
            return False
        likelihoods = dict(identifier().rank(text))
        known = [likelihoods[code] for each in self._languages for code in _close_to(each) if code in likelihoods]
        return bool(known) and max(likelihoods.values()) - max(known) > _MARGIN_BESIDE_ENGLISH

    def _is_not_english(self, text: str) -> bool:
        """The language identifier takes half a second to load, so it sees only sentences with few everyday words."""
        by_sentence = {sentence: _WORD.findall(sentence.lower()) for sentence in sentences(text)}
        words = list({word for each in by_sentence.values() for word in each})
        tokens = zip(words, self._tokenize(words), strict=True)
        everyday = {word for word, ids in tokens if len(ids) == 1 and ids[0] < _EVERYDAY_TOKENS}
        suspect = " ".join(
            sentence
            for position, (sentence, each) in enumerate(by_sentence.items())
            if sum(word not in everyday for word in each) > _UNCOMMON_SHARE * len(each)
            and not (position and _is_signature(sentence))
        )
        # In bytes, since one character of Chinese says as much as several letters.
        if len(suspect.encode()) <= _FOREIGN_SHARE * len(text.encode()):
            return False
        letters = "".join(_WORD.findall(suspect))
        if len(_LATIN.findall(letters)) < len(letters) / 2:
            return True
        likelihoods = dict(identifier().rank(suspect))
        english = max(likelihoods.pop(code) for code in _close_to("en"))
        has_english = suspect != " ".join(by_sentence) or _GLUE_WORDS.search(suspect)
        margin = _MARGIN_BESIDE_ENGLISH if has_english else _MARGIN
        return bool(max(likelihoods.values()) - english > margin)


def _close_to(language: str) -> list[str]:
    """The identifier takes some texts for a dialect or a close neighbour, or for "no language"."""
    return [language, "zxx", *_NEIGHBOURS.get(language, "").split()]


def _is_signature(sentence: str) -> bool:
    """A name, or the line that a phone adds in its owner's language."""
    words = _WORD.findall(sentence)
    is_name = all(word.istitle() or word in _NAME_WORDS for word in words)
    return len(words) <= 6 and (is_name or bool(_PHONES.search(sentence) and _SENT.search(sentence)))


def _prose_and_code(text: str) -> tuple[list[str], list[str]]:
    prose: list[str] = []
    code: list[str] = []
    for line in filter(_WORD.search, map(str.strip, text.splitlines())):
        (code if _is_code(line) else prose).append(line)
    return prose, code


@cache
def identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _is_code(line: str) -> bool:
    bare = _QUOTED.sub("", line).strip()
    glue, words = len(_GLUE_WORDS.findall(bare)), len(bare.split())
    if _PROGRAM.match(line):
        return glue == 0 or (glue == 1 and " is " not in bare)
    if not bare:
        return line[0] not in "\"'"
    return glue < 2 and len(_CODE_SIGNS.findall(bare)) > max(words / 8, glue)


def _texts_in(state: object) -> Iterator[str]:
    if isinstance(state, str):
        yield state
    elif isinstance(state, Mapping | list | tuple):
        for member in state.values() if isinstance(state, Mapping) else state:
            yield from _texts_in(member)
