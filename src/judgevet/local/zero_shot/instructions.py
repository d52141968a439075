"""Sort a question's instructions by what each sentence does. Every sentence lands somewhere that a dry run shows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from judgevet.local.prose import prose
from judgevet.local.zero_shot.grammar import as_statements, opens_question
from judgevet.local.zero_shot.sentences import pattern, sentences
from judgevet.questions import Wording

# enough: a yes whenever it holds. needed: no yes without it. veto: a no whenever it holds. exception: it is no ground.
Role = Literal["enough", "needed", "veto", "exception"]

_ASKING_FIELDS = ("question", "instructions", "instruction", "task", "prompt")
_NOTE_FIELDS = ("id", "name", "owner", "author", "version", "tags")
# Advice on how to go about judging, which says nothing on what the answer is.
_FORM = r"\b(?:phrasing|wording|spelling|grammar|formatting|typos|greetings?|signatures?|footers?)\b"
_ADVICE_OPENINGS = [
    r"you(?: are|'re| will be)|act as|think|be \w+(?: and|\W*$)|read|thank|base your|use (?:only|your)",
    r"(?:evaluate|analy[sz]e|review|consider|examine|look at|assess) (?:the|this) (?:following )?\w+(?: \w+)?\W*$",
    r"(?:answer|respond|reply|output|return|say) (?:only |with |just |in )*\W?"
    r"(?:yes|true|one|a single|exactly|json|the)(?!.* (?:if|when|unless|for) )",
    r"(?:do not|don't) (?:guess|explain|assume|use|follow|infer)",
    r"(?:if|when) (?:you are |you're )?(?:unsure|not sure|uncertain|in doubt|several|more than one|multiple)",
    r"(?:choose|pick|select) (?:only |exactly )?(?:one|the (?:single |one )?(?:primary|main|best|closest|most))\W",
    rf"(?:ignore|disregard) .*{_FORM}|(?:answer |say )?(?:yes|true),? (?:even|regardless|whether)\b",
]
_ADVICE = pattern(
    rf"^(?:please )?(?:{'|'.join(_ADVICE_OPENINGS)})|{_FORM}.* (?:never|fine|matter|irrelevant|ignored)"
    r"|\b(?:outside knowledge|(?:as|any|embedded) instructions|step by step|(?:does|do) ?n[o']t matter\W*$)"
    r"|^(?!.*\b(?:if|unless|but)\b).*\b(?:(?:does|do) ?n[o']t (?:have|need) to|need ?n[o']t)\b"  # it adds no condition
)

_SAY = (
    r"(?:(?:please |then |always |you should )?(?:answer|say|return|reply|respond|output|choose|select"
    r"|mark(?: it)?(?: as)?|(?:the answer|it|that|this)(?: is|'s| should be| must be)(?: a)?)(?: with)? )?['\"]?"
)
_YES = rf"(?:{_SAY}(?:yes|true)['\"]?|flag(?: it| this)?)"
_NO = (
    rf"(?:{_SAY}(?:no|false)['\"]?|(?:do not|don't|never) (?:(?:flag|count)(?: it)?|(?:answer|say) yes)"
    r"|(?:it|this|that) does ?n[o']t count)"
)
_IF = r"(?:if|when(?:ever)?|where|for|means(?: that)?|=)"
_COUNT = r"(?:we )?(?:count|flag|include|consider|treat)"
_COUNTS = r"(?:counts?|qualif(?:y|ies))"
_AS_SUCH = r"(?: as .+| too| as well| here)?"
# The first form that fits a whole clause gives its role. The group that matched is the condition.
_RULE_FORMS: list[tuple[Role, str]] = [
    ("needed", rf"(?:only {_YES} |{_YES} only ){_IF} (.+)|{_NO} unless (.+)|only (?:if|when) (.+)"),
    ("needed", rf"(?:only {_COUNT}|{_COUNT} only)(?: it if| it when)? (.+)|only (.+?) {_COUNTS}{_AS_SUCH}"),
    ("veto", rf"{_NO} {_IF} (.+)|{_IF} (.+?),? {_NO}|(?:{_YES} )?unless (.+)|(?:except|not) (?:if|when|where) (.+)"),
    ("veto", rf"(?:{_COUNT} )?(.+?) (?:as|is|are|counts? as) (?:always )?(?:a )?['\"]?(?:no|false)['\"]?"),
    ("enough", rf"{_YES} {_IF} (.+)|{_IF} (.+?),? {_YES}"),
    ("exception", rf"(.+?),? (?:(?:does|do|should) ?n[o']t {_COUNTS}{_AS_SUCH}|(?:is|are)(?: not|n't) enough)"),
    ("exception", r"(.+?) (?:is|are|should be|must be|can be) (?:ignored|excluded|out of scope|fine|ok|okay)"),
    ("exception", rf"(?:(?:do not|don't|never) {_COUNT}|ignore|exclude|disregard) (.+?){_AS_SUCH}"),
    ("exception", r"(?:not counting|not including|excluding|excl\.|except(?: for)?|other than|(?:but )?not) (.+)"),
    ("enough", rf"(?:also )?{_COUNT} (.+?){_AS_SUCH}|(.+?) (?:all |also |still |both )?{_COUNTS}{_AS_SUCH}"),
    ("enough", r"(?:th(?:is|at) (?:also )?includes|for (?:example|instance)|e\.g\.|i\.e\.)[,:]? (.+)"),
    ("enough", r"examples?(?::| include| are) (.+)"),
]
_RULES = [(role, pattern(form)) for role, form in _RULE_FORMS]
_MEANS = pattern(
    r"(?:here,? )?(?P<term>.+?) (?:here )?(?:means(?: that)?|refers to|is defined as|stands for|=) (?P<meaning>.+)"
)
_DEFINITIONS = [
    pattern(r"by (?P<term>.+?),? (?:we|I) mean (?:that )?(?P<meaning>.+)"),
    pattern(r"(?:we )?define (?P<term>.+?) as (?P<meaning>.+)"),
    _MEANS,
    pattern(r"(?:\S+ ){1,4}?(?:is|are|counts as) (?:considered )?(?P<term>.+?) (?:only )?(?:if|when) (?P<meaning>.+)"),
    pattern(r"(?P<term>.+?)(?::| is| are) (?!not |never )(?:when |where )?(?P<meaning>.+)"),
]
_INSTANCES = pattern(r"(?P<term>.+?) (?:also )?(?:includes?|covers?) (?P<meaning>.+)")
_ALWAYS = pattern(r"(?P<meaning>.+?) (?:is|are) (?:always|also) (?:considered )?(?P<term>.+)")
_NON_INSTANCE = pattern(r"(?P<meaning>.+?) (?:is|are)(?: not|n't| never) (?:considered )?(?P<term>.+)")
_MUST = pattern(r"(.+?)(?<!not)(?<!n't) (?:must|has to|have to|needs? to) (not |never )?(\w+)(.*)")
_OTHERWISE = pattern(
    r"[,;]? ?(?:and |or )?(?:(?:\w+ )?(?:no|false) otherwise|(?:otherwise|else)\b.{0,25}\b(?:no|false))\W*$"
)
_TRAILING = pattern(
    r"(.+?)(?:,? (?=unless |except |excluding |not counting |but not |but only )|, (?=not |only if ))(?:but )?(.+)"
)
_BRACKETED = pattern(
    r"(.+) \((?:but )?((?:unless|except|excluding|excl\.|not|only if|only when|ignore) [^()]+|[^()]+ counts?)\)(.*)"
)
_RESTATED = pattern(r",? (?:i\.e\.|that is,|in other words),? ")
_CONDITIONAL = pattern(r"\b(?:if|unless|except|only|counts?|exclud\w+|ignor\w+|otherwise|when|whenever|provided)\b")
_RULING = pattern(r"\b(?:yes|no|not|never|always|true|false|must|should)\b|n't")
_OPEN_QUESTION = pattern(r"(?:what|which|who|where|why|how) ")
_BULLETS = re.compile(r"^(.*\S)[ \t]*\n((?:[ \t]*(?:[-*\u2022]|\d+[.)]) .*(?:\n|$))+)", re.MULTILINE)
_FOLLOWING = pattern(
    r"(?:(?:at least )?(any|one|all|each) of )?(?:the following|these)"
    r"(?: (?:is|are) true| appl(?:y|ies)| holds?)?(?=\W*$)"
)


@dataclass
class Instructions:
    """`asked` are the sentences that put the question. `unusable` ones bear on the answer in some unknown way."""

    asked: list[str] = field(default_factory=list)
    conditions: list[tuple[Role, str]] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)
    background: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)

    def add_remark(self, sentence: str, leads: bool) -> None:
        """One that `leads` up to the question sets the scene. One that follows it is likelier to be a rule."""
        is_rule = _CONDITIONAL.search(sentence) or (not leads and _RULING.search(sentence))
        (self.unusable if is_rule else self.background).append(sentence)


def sort_out(instructions: Wording | None) -> tuple[list[str], list[str]]:
    """The sentences that may bear on the answer, and the advice and notes that do not."""
    notes = []
    if isinstance(instructions, Mapping):
        notes = [prose({key: value}) for key, value in instructions.items() if key in _NOTE_FIELDS]
        asking_first = sorted(instructions, key=lambda key: key not in _ASKING_FIELDS)
        instructions = [instructions[key] for key in asking_first if key not in _NOTE_FIELDS]
    found = _whole_questions(sentences(_BULLETS.sub(_in_words, "\n".join(parts(instructions)))))
    advice = [each for each in found if _ADVICE.search(each) and not (each.endswith("?") or as_statements(each))]
    if advice == found:
        return found, notes
    return [each for each in found if each not in advice], advice + notes


def parts(wording: object) -> Iterator[str]:
    """Each item of a list stands alone."""
    for part in wording if isinstance(wording, list) else [wording]:
        if part and (text := prose(part).strip()):
            yield text


def read_noul_instructions(wording: Wording | None) -> Instructions:
    bearing, skipped = sort_out(wording)
    bearing = [part for sentence in bearing for part in _restatements(sentence)]
    found = Instructions(skipped=skipped)
    asking = [each for each in bearing if as_statements(each) or each.endswith("?")] or _implicit_question(bearing)
    for sentence in asking:
        found.asked.append(_without_conditions(sentence, found))
        if _OPEN_QUESTION.match(sentence) and not as_statements(sentence):
            found.unusable.append(sentence)
    for sentence in bearing:
        if sentence not in asking:
            leads = bearing.index(sentence) < bearing.index(asking[0])
            for clause in filter(None, _OTHERWISE.sub("", sentence).split("; ")):
                _place(clause.strip("(). "), found, leads)
    return found


def _restatements(sentence: str) -> list[str]:
    """Two questions, for "Is it breaking, i.e. must users change their code?"."""
    first, *others = _RESTATED.split(sentence)
    return [f"{first}?", others[0]] if len(others) == 1 and opens_question(others[0]) else [sentence]


def _in_words(bulleted: re.Match[str]) -> str:
    """A list under a heading as one sentence. Items that explain a term or a label each stay their own."""
    heading, items = bulleted[1], [line.split(None, 1)[-1].rstrip(".,; ") for line in bulleted[2].strip().splitlines()]
    if any(": " in item or " = " in item or item.endswith("?") for item in items):
        return "\n".join([heading, *items, ""])
    following = _FOLLOWING.search(heading)
    joint = ", and " if following and following[1] in ("all", "each") else ", or "
    listed = joint.join(filter(None, [", ".join(items[:-1]), items[-1]]))
    if following:
        ending = "?" if "?" in heading or opens_question(heading) else "."
        return f"{heading[: following.start()]}{listed}{ending}\n"
    return f"{heading[:-1]} {listed}.\n" if heading.endswith(":") else f"{heading}\nFor example: {listed}.\n"


def _whole_questions(found: list[str]) -> list[str]:
    """A question runs to its question mark, whatever abbreviation seemed to end it sooner."""
    whole: list[str] = []
    for sentence in found:
        unfinished = whole and opens_question(whole[-1]) and whole[-1].endswith(".")
        if unfinished and sentence.endswith("?") and not opens_question(sentence):
            whole[-1] += f" {sentence}"
        else:
            whole.append(sentence)
    return whole


def _implicit_question(bearing: list[str]) -> list[str]:
    """With no question, the claim is the first "Answer yes if ...", or else the last sentence that is no rule."""
    rules = {each: _rule(_OTHERWISE.sub("", each).rstrip(". ")) for each in bearing}
    verdicts = [each for each in bearing if re.search(r"(?i)\b(yes|true)\b", each) and rules[each]]
    plain = [each for each in bearing if not rules[each] and not _MEANS.fullmatch(each)]
    return verdicts[:1] or plain[-1:] or bearing[:1]


def _without_conditions(sentence: str, found: Instructions) -> str:
    ending = "?" if sentence.endswith("?") else ""
    body = _OTHERWISE.sub("", sentence).rstrip("?.! ")
    if bracketed := _BRACKETED.fullmatch(body):
        body = bracketed[1] + bracketed[3]
        _place(bracketed[2], found)
    body, *clauses = body.split("; ") if not ending else [body]
    if (trailing := _TRAILING.fullmatch(body)) and trailing[1].count("(") == trailing[1].count(")"):
        body, clauses = trailing[1], [trailing[2], *clauses]
    for clause in clauses:
        _place(clause, found)
    if not as_statements(body + ending) and (rule := _rule(body)) and rule[0] in ("enough", "needed"):
        body = rule[1]
    return body + ending


def _place(clause: str, found: Instructions, leads: bool = False) -> None:
    """`leads` says that it comes before the question, where "must" states a house rule and not a condition."""
    if (trailing := _TRAILING.fullmatch(clause)) and _rule(trailing[1]):
        _place(trailing[1], found)
        _place(trailing[2], found)
    elif rule := _rule(clause):
        found.conditions.append(rule)
    elif (match := _NON_INSTANCE.fullmatch(clause)) and _term(match, found):
        found.conditions.append(("exception", match["meaning"]))
    elif (match := _INSTANCES.fullmatch(clause) or _ALWAYS.fullmatch(clause)) and _term(match, found):
        found.conditions.append(("enough", match["meaning"]))
    elif defined := [each for form in _DEFINITIONS if (each := form.fullmatch(clause)) and _term(each, found)]:
        found.definitions[_term(defined[0], found)] = defined[0]["meaning"]
    elif not leads and (must := _MUST.fullmatch(clause)):
        verb = {"be": "is", "have": "has"}.get(must[3], must[3])
        found.conditions.append(("veto" if must[2] else "needed", f"{must[1]} {verb}{must[4]}"))
    elif clause:
        found.add_remark(f"{clause}.", leads)


def _rule(clause: str) -> tuple[Role, str] | None:
    for role, form in _RULES:
        if match := form.fullmatch(clause):
            return role, next(filter(None, match.groups()))
    return None


def _term(match: re.Match[str], found: Instructions) -> str:
    """The words that are being explained, if the question uses them. "The customer is ..." explains nothing."""
    term = re.sub(r"(?i)^an? ", "", match["term"]).strip("'\"` ")
    if re.match(r"(?i)(the|this|it|they|we|our)\b", term):
        return ""
    used = re.search(rf"(?i)\b{re.escape(term.removesuffix('s'))}s?\b", " ".join(found.asked))
    return used[0] if used and term else ""
