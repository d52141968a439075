"""Why a model cannot tell, and what its user can do about it. A provider may give a reason that is not listed."""

from judgevet.documents import printable

LANGUAGE = "language"
NO_PROSE = "no_prose"
UNFAMILIAR = "unfamiliar"
COMPARISON = "comparison"
CONDITION = "condition"
PARTS_DISAGREE = "parts_disagree"
QUESTION_LANGUAGE = "question_language"
NO_IMAGE = "no_image"
NO_MATCH = "no_match"
NOT_A_DESCRIPTION = "not_a_description"
REFUSED = "refused"
THINKING = "thinking"
NO_ANSWER = "no_answer"

_WAYS_OUT = {
    LANGUAGE: "the model does not read this language; choose the local model 'multilingual', which reads 50, or "
    "translate the text",
    NO_PROSE: "the model reads prose, not commands, code, stack traces or data; train it on such rows, or use a "
    "stronger provider",
    UNFAMILIAR: "this is unlike the model's examples; label rows like it, and train again",
    COMPARISON: "the model only checks whether one field of a JSON state supports the sentences of another; ask as in "
    '"Does the context support the answer?", with text in both, or use a stronger provider',
    CONDITION: "the source seems to set a condition or a limit that the reply leaves out; state it, or have a person "
    "decide",
    PARTS_DISAGREE: "parts of a long text, or the images and the text, get different answers; judge them apart, or "
    "have a person decide",
    QUESTION_LANGUAGE: "the model follows only English instructions; write them in English, or train a model",
    NO_IMAGE: "the question is about an image, and has none; give it one",
    NO_MATCH: "an image fits none of the descriptions; describe what each answer looks like, or train a model",
    NOT_A_DESCRIPTION: "the model only matches images to descriptions, and cannot count, read, compare, judge "
    'or apply a rule; ask as in "Does the photo show a dog?", train a model, or use a stronger provider',
    REFUSED: "the model declined to answer; have a person decide, or use another model",
    THINKING: "the model began to think before it answered; add +stated to its name, which lets it",
    NO_ANSWER: "the model gave no answer, or impossible numbers; have a person decide, or use a stronger model",
}


def explained(reason: str) -> str:
    way_out = _WAYS_OUT.get(reason, "have a person decide, or use another model")
    return f"cannot tell ({printable(reason)}): {way_out}"
