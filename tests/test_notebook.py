"""Results as a notebook shows them."""

from judgevet import Noul
from judgevet.batch import Summary, replay
from judgevet.local.training.reports import QuestionReport, TrainingReport
from judgevet.policy import NoulRule, Policy
from judgevet.tuning import check_certificate, tune

MARKUP = "<i>x</i>"
ESCAPED = "&lt;i&gt;x&lt;/i&gt;"
QUESTIONS = {MARKUP: Noul(instructions="Is it fine?")}
POLICY = Policy([NoulRule(MARKUP, minimum=0.5)])


def records(count):
    return [
        {
            "id": f"{MARKUP}{number}",
            "model": MARKUP,
            "answers": {MARKUP: {"type": "noul", "noul": 0.9 if number % 4 else 0.1}},
            "expected": {MARKUP: number % 4 > 0},
        }
        for number in range(count)
    ]


def shown(result):
    html = result._repr_html_()
    assert MARKUP not in html
    assert "`" not in html
    return html


def test_a_summary():
    html = shown(replay(records(40), POLICY, questions=QUESTIONS))
    assert all(text in html for text in ("40 rows", "75.0%", "0 of 30", f"{ESCAPED}4"))
    assert "0 rows" in shown(Summary())


def test_a_tuning_and_its_check():
    tuning = tune(records(400), POLICY, questions=QUESTIONS, max_error=0.1)
    assert all(text in shown(tuning) for text in ("Certified: with 95% confidence", "Rows set aside", ESCAPED))
    assert "Certificate not rejected" in shown(check_certificate(records(40), tuning.policy, questions=QUESTIONS))


def test_a_refusal_shows_parameters_as_code():
    assert "<code>holdout</code>" in shown(tune(records(40), POLICY, questions=QUESTIONS, max_error=0.05))


def training_report():
    questions = {
        MARKUP: QuestionReport("blend", 80, 0, 0.925, 0.8, 60, [MARKUP], ["other"], [], [], 0, []),
        "tone": QuestionReport("zero-shot", 0, 80, None, None, 0, [], [], [], [], 0, []),
    }
    learnt = [], 2, "base", None, False, []
    return TrainingReport("trained-1", MARKUP, 100, 80, 20, 0, *learnt, "model/holdout.jsonl", None, questions)


def test_a_training_report():
    html = shown(training_report())
    assert all(text in html for text in ("92.5%", "80.0% on 60 rows", f"{ESCAPED} (under 5)", "not measured"))
