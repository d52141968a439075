"""What a change to the questions means for the labels, and the policy that goes with questions."""

from collections.abc import Iterator, Mapping

from judgevet.datasets.labels import Label
from judgevet.errors import UsageError
from judgevet.policy import ChoiceRule, NotIn, NoulRule, Policy, Rule, ScoreRule
from judgevet.questions import Choice, Noul, Question, Questions, Score


def still_applies(label: Label, asked: Question, now: Question) -> bool:
    """A level is a position, so it means nothing on a scale of another length, or one whose levels have moved."""
    if isinstance(now, Choice):
        return isinstance(asked, Choice) and label in now.criteria
    if isinstance(now, Score) and isinstance(asked, Score):
        before, after = asked.criteria[int(label)], list(now.criteria)
        return len(asked.criteria) == len(after) and (before not in after or after[int(label)] == before)
    return isinstance(asked, Noul) and isinstance(now, Noul)


def changes_in_words(before: Questions, now: Questions) -> Iterator[str]:
    for name, question in now.items():
        earlier = before.get(name)
        if earlier is None:
            yield f"The question {name!r} is new, so earlier rows will come again for it."
        elif (
            isinstance(question, Choice)
            and isinstance(earlier, Choice)
            and set(question.criteria) != set(earlier.criteria)
        ):
            if added := [label for label in question.criteria if label not in earlier.criteria]:
                yield f"{name!r} has gained {', '.join(map(repr, added))}. Some earlier rows may belong there."
            if gone := [label for label in earlier.criteria if label not in question.criteria]:
                yield f"{name!r} has lost {', '.join(map(repr, gone))}. Those rows will come again."
        elif question != earlier:
            yield f"{name!r} has changed. Its labels are kept where they still fit; check that they mean the same."


def unseen_labels_in_words(questions: Questions, labels: Mapping[str, Mapping[str, Label]]) -> Iterator[str]:
    """`labels` are by row."""
    for name, question in questions.items():
        given = {each.get(name) for each in labels.values()}
        if isinstance(question, Choice) and (unseen := [label for label in question.criteria if label not in given]):
            yield (
                f"No row was labelled {', '.join(map(repr, unseen)):.200}, so the model will seldom answer that, and "
                "the certificate does not speak for such rows. If they do occur, add some, and teach again."
            )


def intended_policy(questions: Questions, passing: Mapping[str, object]) -> Policy:
    """A Choice routes any label. `passing` has true or false for a Noul, and for a Score its lowest and highest level.

    Rows that lean the right way and are not sure enough go to review. So does a label that is likelier wrong than
    right, even after a flawless check.
    """
    rules: list[Rule] = []
    for name, question in questions.items():
        match question, passing.get(name):
            case Choice(), _:
                rules.append(ChoiceRule(name, NotIn(()), min_probability=0.5, review=ChoiceRule(name, NotIn(()))))
            case Noul(), bool(yes):
                low, high = (0.5, None) if yes else (None, 0.5)
                rules.append(NoulRule(name, low, high, review=NoulRule(name, low, high)))
            case Score(criteria=levels), [int(lowest), int(highest)]:
                low, high = max(0, lowest - 0.5), min(len(levels) - 1, highest + 0.5)
                rules.append(ScoreRule(name, low, high, review=ScoreRule(name, low, high)))
            case _:
                raise UsageError(f"say which answers to {name!r} should pass: give `policy`, or choose on the page")
    return Policy(rules)
