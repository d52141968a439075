"""Turn English questions into statements, since an entailment model answers "no" to anything put as a question.

A question differs from its statement only in where the auxiliary verb stands. "Do" is simply dropped. For the others,
word lists guess where the subject ends. A wrong guess must not decide the answer, so where the guess is open, the
statement is also given with no auxiliary, as in a headline: "The shipping address missing."
"""

import re

from judgevet.local.zero_shot.sentences import as_sentence, lower_first, pattern, word_set

_BE = {"is", "are", "was", "were", "am"}
_HAVE = {"has", "have", "had"}
_DO = {"do", "does", "did"}
_MODALS = {"can", "could", "should", "would", "will", "may", "might", "must", "shall"}
_AUXILIARIES = _BE | _HAVE | _DO | _MODALS
_CONTRACTIONS = {"can't": "can", "cannot": "can", "won't": "will"}


_PRONOUNS = word_set(
    "i you he she it we they there something anything everything nothing someone anyone everyone somebody anybody"
)
_POINTERS = word_set("this that these those")
_DETERMINERS = _POINTERS | word_set("the a an any some all every each no my our your their his her its either both")
_JOINERS = word_set("of in on from for to with at by and or")
_SUBJECT_NOUNS = word_set(
    """account answer article call caller change claim client code command comment commit content conversation customer
    description diff document draft email entry error event example file function input invoice issue item line log
    message note order output paragraph passage patch patient payment person plan post pr product prompt query question
    record reply report request response result review sentence sms statement story summary task text thread ticket
    title transaction transcript tweet user"""
)
_VERBS = word_set(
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
_PARTICIPLES = word_set(
    "been broken chosen done found given gone got had kept known left lost made met paid put said seen sent set shown "
    "sold spent spoken stolen taken told written"
)
_ADVERBS = word_set("not never ever already still also just too very more less so often always yet only")
_ADJECTIVES = word_set(
    """able angry appropriate available aware bad clear complete correct due eligible fair false fit free good happy
    high legal long low new old open polite positive negative present ready relevant right rude safe short similar
    sure true unable unclear unhappy unsafe upset urgent valid worth wrong about against out over under within"""
)
_ADJECTIVE_ENDING = re.compile(r"\w{3,}(ful|less|ous|ive|ible|able|istent|iant)")
_AFFIRMATIVES = {"any": "some", "anything": "something", "anyone": "someone", "anybody": "somebody"}
_WHETHER = pattern(
    r"(?:(?:please |your (?:task|job) is to |(?:can|could) you |(?:read|review|look at) .{1,40} and )?"
    r"(?:determine|decide|check|assess|evaluate|judge|say|tell(?: me| us)?|indicate|identify|detect|classify|verify"
    r"|state|confirm|see|consider|think about|(?:flag|mark|alert)(?: it| this)?) (?:whether|if|when|that)"
    r"|(?:flag|find|identify|detect) (?:any )?\w+(?: \w+)? (?:where|in which)"
    r"|(?:how likely is it|(?:what is )?(?:the )?(?:probability|likelihood|chance)) that"
    r"|whether|is it (?:true|the case) that|(?:do you think|would you say)(?: that)?"
    r"|(?:true or false|yes or no|yes/no|question|q):)(?: or not)? (.+)"
)
_FLAG_THOSE = re.compile(r"(?:flag|find|identify|detect) (?:any )?\w+(?: \w+)? (?:that|which) (.+)", re.IGNORECASE)
_ANSWER_HINT = re.compile(r"(?:,? or not| ?\((?:yes|y|true) ?(?:/|or) ?(?:no|n|false)\)|,? yes or no)$", re.IGNORECASE)


def as_statements(question: str) -> list[str]:
    """Wordings of the claim that a "yes" makes, the likeliest first. Empty unless it asks for a yes or a no."""
    body = _ANSWER_HINT.sub("", question.rstrip("?.! "))
    if tagged := re.fullmatch(r"(.+), (?:right|correct|\w+n't (?:it|he|she|they|we|you|there))", body):
        return [as_sentence(tagged[1])]
    if asked := _WHETHER.fullmatch(body):
        return as_statements(asked[1]) or [as_sentence(asked[1])]
    if those := _FLAG_THOSE.fullmatch(body):
        return [as_sentence(f"The text {those[1]}")]
    # An opening clause stays in front: "According to the customer, is ...".
    for start in (0, *(pause.end() for pause in re.finditer("[,:;] ", body))):
        words = body[start:].split()
        if len(words) > 2 and _auxiliary(words[0]) and (question.endswith("?") or not (start or _commands(words))):
            wordings = (_uninvert(words, headline) for headline in (False, True))
            return list(dict.fromkeys(as_sentence(body[:start] + wording) for wording in wordings))
    return []


def opens_question(text: str) -> bool:
    words = text.split()
    return bool(_auxiliary(words[0])) and not _commands(words)


def _commands(words: list[str]) -> bool:
    return words[0].lower() == "don't" or " ".join(words[:2]).lower() == "do not"


def is_clause(phrase: str) -> bool:
    """Whether the phrase has a subject and a verb of its own."""
    words = [word.lower() for word in phrase.split()]
    for at, word in enumerate(words[1:6], 1):
        if word in ("that", "which", "who", "what", "where", "whose"):
            return False
        after_pronoun = at == 1 and words[0] in _PRONOUNS and word not in _JOINERS
        is_verb = _is_present_verb(word) and words[at - 1] not in _DETERMINERS | _JOINERS
        if after_pronoun or is_verb or _auxiliary(word):
            return True
    return False


def lacks_subject(phrase: str) -> bool:
    # Of "insults or demeans a person", the first verb is enough.
    one_verb = re.sub(r"^(\w+s),? (?:or |and )?\w+s(?= (?:an?|the) )", r"\1", phrase.lower())
    first, second, *_ = [*one_verb.split(), "", ""]
    return first in _AUXILIARIES or (_is_present_verb(first) and second not in _JOINERS | {""})


def opens_phrase(word: str) -> str | None:
    """The kind of phrase that the word surely starts, if any."""
    if word in _DETERMINERS | _PRONOUNS:
        return "noun"
    return "verb" if (word in _VERBS or _is_present_verb(word)) and word not in _SUBJECT_NOUNS else None


def takes_object(word: str) -> bool:
    return word in _JOINERS or word == "about" or word in _BE or _is_present_verb(word)


def as_claim(phrase: str, frame: str) -> str:
    """A description as a sentence: itself if it is one, with a subject if it lacks one, else within `frame`."""
    if phrase.lower().startswith("any ") and phrase.endswith("?"):
        return as_sentence(f"This text contains{phrase[3:]}")
    if lacks_subject(phrase):
        return as_sentence(f"This text {lower_first(phrase)}")
    return as_sentence(phrase if is_clause(phrase) else frame.replace("{}", lower_first(phrase)))


def _is_present_verb(word: str) -> bool:
    return any(_third_person(stem) == word for stem in (word[:-1], word[:-2], f"{word[:-3]}y") if stem in _VERBS)


def _auxiliary(word: str) -> str | None:
    plain = _CONTRACTIONS.get(word.lower(), word.lower().removesuffix("n't"))
    return plain if plain in _AUXILIARIES else None


def _uninvert(words: list[str], headline: bool) -> str:
    # "Is it X, or does it Y?" holds two questions.
    for at in range(3, len(words) - 3):
        if words[at] in ("or", "and") and _auxiliary(words[at + 1]) and words[at + 2] in _PRONOUNS | _DETERMINERS:
            return f"{_uninvert(words[:at], headline)} {words[at]} {_uninvert(words[at + 1 :], headline)}"
    # "Isn't it rude?" asks what "Is it rude?" does.
    verb, rest = _auxiliary(words[0]) or "", words[1:]
    lowered = [word.lower().strip(",") for word in rest]
    end = _subject_length(verb, lowered)
    if not {"not", "never", "no", "without", "free"} & set(lowered):
        rest = [_AFFIRMATIVES.get(word, word) for word in rest]
    if verb in _DO and "not" not in lowered[: end + 1]:
        while end < len(rest) - 1 and _is_adverb(lowered[end]):
            end += 1
        is_verb = lowered[end] in _VERBS or (lowered[0] in _PRONOUNS and lowered[end].isalpha())
        is_main_verb = is_verb and not {"to", "that", "or", "and"} & set(lowered[1:end])
        if verb == "does" and is_main_verb and not {"or", "and"} & set(lowered[end + 1 : end + 2]):
            rest[end] = _third_person(rest[end])
        return " ".join(rest)
    is_plain = lowered[0] in _PRONOUNS or len(rest) == 2 or (end <= 2 and lowered[end - 1] in _SUBJECT_NOUNS)
    if headline and verb in _BE | _HAVE and not is_plain:
        return " ".join(rest)
    return " ".join([*rest[:end], verb, *rest[end:]])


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
        if " ".join(words[: at + 1]).count("(") > " ".join(words[:at]).count(")"):
            continue
        inside_phrase = at > 1 and words[at - 1] in _DETERMINERS | _JOINERS
        if not inside_phrase and not words[at - 1].endswith("'s") and _opens_predicate(auxiliary, words, at):
            return at
    return last if auxiliary in _BE and not _JOINERS & set(words) else min(shortest, last)


def _is_subject_noun(words: list[str], at: int) -> bool:
    """Whether a word that may be a noun or a verb is the noun: "this request mention" against "this request a"."""
    following = words[at + 1] if at + 1 < len(words) else "a"
    return words[at] in _SUBJECT_NOUNS and (words[at] not in _VERBS or following in _VERBS or _is_adverb(following))


def _opens_predicate(auxiliary: str, words: list[str], at: int) -> bool:
    word = words[at]
    if _is_adverb(word):
        return True
    if auxiliary in _DO | _MODALS:
        return word in _VERBS and not _is_subject_noun(words, at)
    if word in _PARTICIPLES or word.endswith("ed"):
        return True
    return auxiliary in _BE and (
        word in _DETERMINERS | _ADJECTIVES or word.endswith("ing") or bool(_ADJECTIVE_ENDING.fullmatch(word))
    )


def _is_adverb(word: str) -> bool:
    return word in _ADVERBS or (word.endswith("ly") and word not in _VERBS | _SUBJECT_NOUNS)


def _third_person(verb: str) -> str:
    if verb == "have":
        return "has"
    if verb.endswith(("s", "x", "sh", "ch", "o")):
        return f"{verb}es"
    return re.sub("(?<=[^aeiou])y$", "ie", verb) + "s"
