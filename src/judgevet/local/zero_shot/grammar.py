"""Turn English questions into statements, since an entailment model answers "no" to anything put as a question.

There is no parser here, only the shapes that questions take and lists of common words. The one hard step is to find
where the subject ends, and the model forgives a verb that lands one word off.
"""

import re

_BE = {"is", "are", "was", "were", "am"}
_HAVE = {"has", "have", "had"}
_DO = {"do", "does", "did"}
_MODALS = {"can", "could", "should", "would", "will", "may", "might", "must", "shall"}
_AUXILIARIES = _BE | _HAVE | _DO | _MODALS
_CONTRACTIONS = {"can't": "can", "cannot": "can", "won't": "will"}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PRONOUNS = _words(
    "i you he she it we they there something anything everything nothing someone anyone everyone somebody anybody"
)
_POINTERS = _words("this that these those")
_DETERMINERS = _POINTERS | _words("the a an any some all every each no my our your their his her its either both")
_JOINERS = _words("of in on from for to with at by and or")
_SUBJECT_NOUNS = _words(
    """account answer article call caller change claim client code command comment commit content conversation customer
    description diff document draft email entry error event example file function input invoice issue item line log
    message note order output paragraph passage patch patient payment person plan post pr product prompt query question
    record reply report request response result review sentence sms statement story summary task text thread ticket
    title transaction transcript tweet user"""
)
_VERBS = _words(
    """accept accuse acknowledge add address admit advertise affect agree allow answer apologise apologize appear apply
    approve ask attack attempt avoid be become believe belong block break bring call cancel cause change cite claim come
    compare complain comply concern confirm consider constitute contain contradict convey count cover criticise
    criticize deal define delete demand demonstrate deny depend describe deserve disagree disclose discuss dislike
    dispute do encourage end enjoy escalate exceed exist expect explain expose express fail fall feel find fit fix focus
    follow get give go handle happen hate have help hold identify ignore imply include indicate insult intend introduce
    involve keep know lack leak leave like list look lose love make match mean meet mention modify need occur offer pass
    pay plan pose praise prefer present promise promote propose provide qualify raise reach read receive recommend refer
    reference reflect refuse relate rely remain remove report represent request require resolve respond return reveal
    run satisfy say see seek seem send share show solve sound specify start state stay stop succeed suggest support take
    talk tell thank think threaten touch try understand use violate want warrant wish work write"""
)
_PARTICIPLES = _words(
    "been broken chosen done found given gone got had kept known left lost made met paid put said seen sent set shown "
    "sold spent spoken stolen taken told written"
)
_ADVERBS = _words("not never ever already still also just too very more less so often always yet only")
_ADJECTIVES = _words(
    """able angry appropriate available aware bad clear complete correct due eligible fair false fit free good happy
    high legal long low new old open polite positive negative present ready relevant right rude safe short similar
    sure true unable unclear unhappy unsafe upset urgent valid worth wrong about against out over under within"""
)
_ADJECTIVE_ENDING = re.compile(r"\w{3,}(ful|less|ous|ive|ible|able|istent|iant)")
_AFFIRMATIVES = {"any": "some", "anything": "something", "anyone": "someone", "anybody": "somebody"}
_WHETHER = re.compile(
    r"(?:(?:please )?(?:(?:can|could) you )?(?:determine|decide|check|assess|evaluate|judge|say|tell(?: me)?|indicate"
    r"|identify|detect|classify|verify|state|flag|(?:answer |return |say )?(?:yes|true)(?: only)?) (?:whether|if|when)"
    r"|whether|is it (?:true|the case) that|(?:do you think|would you say)(?: that)?|(?:true or false|yes or no):)"
    r"(?: or not)? (.+)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[?!.])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)(?<!etc\.)\s+|\n+")


def sentences(text: str) -> list[str]:
    return [" ".join(part.split()) for part in _SENTENCE_END.split(text.replace("\u2019", "'")) if part.strip()]


def as_statement(question: str) -> str | None:
    """The claim that a "yes" makes, or None if the sentence does not ask for a yes or a no."""
    body = question.rstrip("?.! ")
    if tagged := re.fullmatch(r"(.+), (?:right|correct|\w+n't \w+)", body):
        return as_sentence(tagged[1])
    if asked := _WHETHER.fullmatch(body):
        return as_statement(asked[1]) or as_sentence(asked[1].removesuffix(" or not"))
    # An opening clause stays in front: "According to the customer, is ...".
    for start in (0, *(pause.end() for pause in re.finditer("[,:;] ", body))):
        words = body[start:].removesuffix(" or not").split()
        if len(words) > 2 and _auxiliary(words[0]) and (start == 0 or question.endswith("?")):
            return as_sentence(body[:start] + _uninvert(words))
    return None


def as_sentence(text: str) -> str:
    text = text.rstrip("?.! ")
    return f"{text[:1].upper()}{text[1:]}."


def as_claim(phrase: str, frame: str) -> str:
    """A description as a sentence: itself if it is one, with a subject if it lacks one, else within `frame`."""
    words = [word.lower() for word in phrase.split()] or [""]
    if words[0] == "any" and phrase.endswith("?"):
        return as_sentence(f"This text contains{phrase[3:]}")
    if words[0] in _AUXILIARIES or (len(words) > 1 and _is_present_verb(words[0]) and words[1] not in _JOINERS):
        return as_sentence(f"This text {_lower_first(phrase)}")
    has_verb = any(_auxiliary(word) or _is_present_verb(word) for word in words[1:5])
    if has_verb and not {"that", "which", "who", "what"} & set(words[1:5]):
        return as_sentence(phrase)
    return as_sentence(frame.replace("{}", _lower_first(phrase)))


def _lower_first(phrase: str) -> str:
    return phrase if phrase[1:2].isupper() else phrase[:1].lower() + phrase[1:]


def _is_present_verb(word: str) -> bool:
    return any(_third_person(stem) == word for stem in (word[:-1], word[:-2], f"{word[:-3]}y") if stem in _VERBS)


def _auxiliary(word: str) -> str | None:
    plain = _CONTRACTIONS.get(word.lower(), word.lower().removesuffix("n't"))
    return plain if plain in _AUXILIARIES else None


def _uninvert(words: list[str]) -> str:
    # "Is it X, or does it Y?" holds two questions.
    for at in range(3, len(words) - 3):
        if words[at] in ("or", "and") and _auxiliary(words[at + 1]) and words[at + 2] in _PRONOUNS | _DETERMINERS:
            return f"{_uninvert(words[:at])} {words[at]} {_uninvert(words[at + 1 :])}"
    verb, rest = words[0].lower(), words[1:]
    lowered = [word.lower().strip(",") for word in rest]
    end = _subject_length(_auxiliary(verb) or "", lowered)
    if not ({"not", "never", "no", "without", "free"} & set(lowered) or verb not in _AUXILIARIES):
        rest = [_AFFIRMATIVES.get(word, word) for word in rest]
    subject, predicate = rest[:end], rest[end:]
    if verb == "does" and lowered[end] in _VERBS and not {"or", "and"} & set(lowered[end + 1 : end + 2]):
        return " ".join([*subject, _third_person(predicate[0]), *predicate[1:]])
    if verb == "do" and lowered[end] != "not":
        return " ".join(rest)
    return " ".join([*subject, verb, *predicate])


def _subject_length(auxiliary: str, words: list[str]) -> int:
    """How many of the words after the auxiliary are its subject. At least one word is left over."""
    first, last = words[0], len(words) - 1
    if first in _PRONOUNS and words[1] not in ("in", "else"):
        return 1
    if first in _POINTERS and (last == 1 or (auxiliary in _BE and not _SUBJECT_NOUNS & set(words[1:3][: last - 1]))):
        # "This movie good", but not "this hate speech".
        named = last > 1 and words[1] not in _JOINERS and not _opens_predicate(auxiliary, words, 1)
        return 2 if named and _opens_predicate(auxiliary, words, 2) else 1
    shortest = 2 if first in _DETERMINERS - _POINTERS or (first in _POINTERS and _is_subject_noun(words, 1)) else 1
    for at in range(shortest, last + 1):
        inside_phrase = at > 1 and words[at - 1] in _DETERMINERS | _JOINERS
        if not inside_phrase and not words[at - 1].endswith("'s") and _opens_predicate(auxiliary, words, at):
            return at
    return last if auxiliary in _BE and not _JOINERS & set(words) else min(shortest, last)


def _is_subject_noun(words: list[str], at: int) -> bool:
    """Whether a word that may be a noun or a verb is the noun: "this request mention" against "this request a"."""
    following = words[at + 1] if at + 1 < len(words) else "a"
    return words[at] in _SUBJECT_NOUNS and (words[at] not in _VERBS or following in _VERBS | _ADVERBS)


def _opens_predicate(auxiliary: str, words: list[str], at: int) -> bool:
    word = words[at]
    if word in _ADVERBS or (word.endswith("ly") and word not in _VERBS | _SUBJECT_NOUNS):
        return True
    if auxiliary in _DO | _MODALS:
        return word in _VERBS and not _is_subject_noun(words, at)
    if word in _PARTICIPLES or word.endswith("ed"):
        return True
    return auxiliary in _BE and (
        word in _DETERMINERS | _ADJECTIVES or word.endswith("ing") or bool(_ADJECTIVE_ENDING.fullmatch(word))
    )


def _third_person(verb: str) -> str:
    if verb == "have":
        return "has"
    if verb.endswith(("s", "x", "sh", "ch", "o")):
        return f"{verb}es"
    return re.sub("(?<=[^aeiou])y$", "ie", verb) + "s"
