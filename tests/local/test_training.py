import csv
import json
import random
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from judgevet import JudgevetError, NoulAnswer
from judgevet.local import LocalProvider, train
from judgevet.local.training import ridge
from judgevet.policy_json import policy_from_json
from judgevet.tuning import tune
from tests.local.rows import BLAME, FOREIGN, LIKED, PRAISE, QUESTIONS, STORED_MODEL, reviews, tickets
from tests.support import ROOT, failure, floor, judgevet, read_lines, write, write_lines

DESK = {"desk": QUESTIONS["desk"]}
BILLING = {"billing": QUESTIONS["billing"]}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return train(tickets(), QUESTIONS, tmp_path_factory.mktemp("trained") / "model", holdout=0.4)


@pytest.fixture
def model(report):
    return LocalProvider(report.output)


def shares(answer):
    return answer.noul if isinstance(answer, NoulAnswer) else list(answer.probabilities.values())


def test_it_learns_all_three_types_where_zero_shot_cannot(report, model):
    assert report.questions["desk"].zero_shot_accuracy < 0.6 < 0.95 < report.questions["desk"].accuracy
    reply = model.system_one("Hello, the courier lost my parcel. No rush.", QUESTIONS)
    assert (reply.model, reply.seen_in_training) == (report.model, False)
    assert reply.answers["billing"].noul < 0.1
    assert reply.answers["desk"].choice == "B"
    assert reply.answers["hurry"].score > 1.5


def test_it_cannot_tell_about_unfamiliar_text_and_can_about_its_own_kind(report, model):
    buried = "The committee met in the old library to discuss the history of the town. " * 20 + "I was charged twice."
    for reply in model.system_one_batch([*FOREIGN, buried], QUESTIONS):
        assert {answer.cannot_tell for answer in reply.answers.values()} == {"unfamiliar"}
    assert not any("cannot_tell" in record["answers"]["desk"] for record in read_lines(report.holdout_records))


def test_a_row_gets_the_same_answer_alone_and_under_another_id(model):
    states = [row["state"] for row in tickets(5)]
    together = model.system_one_batch(states, QUESTIONS)[3].answers["desk"]
    alone = model.system_one(states[3], {"renamed": QUESTIONS["desk"]}).answers["renamed"]
    assert shares(alone) == pytest.approx(shares(together), abs=1e-4)


def test_a_long_text_is_read_to_its_end(report):
    parcels = "Hello, my parcel is lost. No rush at all. " * 20
    text = parcels + "Hello, I was charged twice. No rush at all. " * 3
    some, every = (LocalProvider(report.output, windows=rule).system_one(text, BILLING) for rule in ("any", "all"))
    assert every.answers["billing"].noul < 0.2 < 0.8 < some.answers["billing"].noul
    assert some.model == f"{report.model}+any"


def test_held_out_rows_are_never_trained_on_and_the_rest_are_marked(report, model):
    held_out = {record["id"] for record in read_lines(report.holdout_records)}
    replies = model.system_one_batch([row["state"] for row in tickets()], DESK)
    assert {number for number, reply in enumerate(replies, 1) if not reply.seen_in_training} == held_out
    assert (report.trained, report.held_out, len(held_out)) == (87, 57, 57)


@pytest.mark.parametrize(
    "questions",
    [
        {"billing": {**QUESTIONS["billing"], "instructions": "Is this about cash?"}},
        {"desk": {**QUESTIONS["desk"], "criteria": {"A": None, "B": None}}},
        {**DESK, "liked": LIKED},
    ],
)
def test_a_changed_question_is_an_error(model, questions):
    with pytest.raises(JudgevetError, match="trained on") as raised:
        model.system_one("I was charged twice.", questions)
    assert raised.value.kind == "question_changed"


def test_the_printed_commands_certify_a_policy_that_retraining_makes_stale(folder):
    write("billing.json", BILLING)
    write("policy.json", floor(0.5, question="billing"))
    with open("rows.csv", "w", newline="") as file:
        rows = ((row["state"], "yes" if row["expected"]["billing"] else "no") for row in tickets())
        csv.writer(file).writerows([("text", "money"), *rows])
    training = ("train", "rows.csv", "--questions-file=billing.json", "--label=billing=money", "--output=my model")
    done = judgevet(*training, "--holdout=0.8", "--fast")
    assert (done.returncode, done.stderr) == (0, "")
    assert "cross-validated  zero-shot" in done.stdout
    tuned = judgevet(*shlex.split(done.stdout.splitlines()[-1].replace("0.05", "0.3"))[1:], "--assume-random")
    assert tuned.returncode == 0, tuned.stdout + tuned.stderr

    gate = (
        "--provider=local",
        "--model=my model",
        "--questions-file=billing.json",
        "--policy=certified.json",
        "--json",
    )
    assert judgevet(*gate, "Hello, I was charged twice. Fix it right now!").returncode == 0
    write("my model/notes.txt", "mine")
    retrained = json.loads(judgevet(*training, "--holdout=0", "--fast", "--json").stdout)
    assert (retrained["trained"], retrained["holdout_records"]) == (144, None)
    assert sorted(path.suffix for path in Path("my model").iterdir()) == ["", ".json", ".safetensors", ".txt"]
    assert "tune" in failure(judgevet(*gate, "Hello, I was charged twice. Fix it right now!"))["error"]

    earlier = retrained["earlier_model"]
    assert judgevet(*gate, f"--model={earlier}", "Hello, I was charged twice. Fix it right now!").returncode == 0
    again = judgevet("tune", f"{earlier}/holdout.jsonl", "--policy=policy.json", "--max-error=0.9", "--output=2.json")
    assert shlex.split(again.stdout.splitlines()[-1])[-2:] == ["--model", earlier]
    assert {path.stat().st_mode & 0o777 for path in Path("my model").rglob("*.safetensors")} == {0o600}


def test_near_copies_of_coin_flips_teach_nothing_and_certify_nothing(tmp_path):
    chance = random.Random(0)
    words = f"{PRAISE} {BLAME}".title().split()
    originals = [(" ".join(chance.sample(words, 12)), chance.random() < 0.5) for _ in range(200)]
    copies = (str, str.lower, "{} ".format, "Re: {}".format)
    rows = [{"state": copy(text), "expected": {"billing": label}} for text, label in originals for copy in copies]
    report = train(rows, BILLING, tmp_path, holdout=0.5, fast=True)
    assert (report.near_copies, report.held_out, report.questions["billing"].accuracy < 0.7) == (600, 400, True)
    policy = policy_from_json(floor(0.5, question="billing"))
    assert not tune(report.holdout_records, policy, max_error=0.2, holdout=0).certified
    held_out = {record["id"] for record in read_lines(report.holdout_records)}
    forwarded = [f"Fwd: {text.upper()}!" for text, _ in originals]
    seen = [reply.seen_in_training for reply in LocalProvider(tmp_path).system_one_batch(forwarded, BILLING)]
    assert seen == [4 * number + 1 not in held_out for number in range(200)]


def test_zero_shot_is_kept_where_better_and_the_slow_model_is_used_where_needed(tmp_path):
    questions = {"liked": LIKED, "opposite": LIKED}
    rows = reviews()[12:36]
    report = train(rows, questions, tmp_path, holdout=0)
    assert [question.method for question in report.questions.values()] == ["zero-shot", "entailment"]
    answers = LocalProvider(tmp_path).system_one("The film was not at all bad.", questions).answers
    assert answers["liked"] == LocalProvider().system_one("The film was not at all bad.", questions).answers["liked"]
    assert answers["opposite"].noul < 0.2
    fast = train(rows, {"opposite": LIKED}, tmp_path, holdout=0, fast=True)
    assert fast.questions["opposite"].method.startswith("embeddings")


def test_rare_missing_and_unseen_labels_are_handled_and_reported(tmp_path):
    names = {"A": "billing", "B": "delivery"}
    known = [row for row in tickets(30) if row["expected"]["desk"] in names]
    rows = [{"state": row["state"], "expected": {"desk": names[row["expected"]["desk"]], "one": True}} for row in known]
    rows += [{"state": "The app crashes.", "expected": {"desk": "bugs"}}, {"state": "Hello."}, rows[0]]
    desks = {"billing": None, "delivery": None, "bugs": None, "jobs": "applying for a job"}
    questions = {"desk": {"type": "choice", "criteria": desks}, "one": LIKED, "none": QUESTIONS["billing"]}
    report = train(rows, questions, tmp_path, holdout=0, fast=True)
    desk, one, none = report.questions.values()
    assert (report.unlabelled, desk.examples, one.unlabelled) == (1, len(known) + 1, 1)
    assert (desk.rare_labels, desk.unseen_labels, one.unseen_labels) == (["bugs"], ["jobs"], [False])
    assert (one.method, none.method, none.accuracy) == ("zero-shot", "zero-shot", None)
    assert LocalProvider(tmp_path).system_one("I am applying for a job", questions).answers["desk"].choice == "jobs"


def test_the_same_rows_give_the_same_model_and_another_seed_another(tmp_path):
    ids = [
        train(tickets(15), BILLING, tmp_path / str(run), seed=seed, fast=True).model
        for run, seed in enumerate([1, 1, 2])
    ]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"state": "hi"}], [], "no row has a label"),
        ([{"state": "hi", "expected": {"desk": "Z"}}], [], "line 1: the label 'Z'"),
        ([{"model": "jev-1.14.0", "answers": {}}], [], 'line 1: the row has no "state"'),
        ([{"state": "x" * 600_000, "expected": {"desk": "A"}}], [], "line 1: the state is over"),
        (tickets(3), ["--holdout=1"], "--holdout"),
        (tickets(3), ["--output=."], "not a trained model"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(folder, rows, options, message):
    arguments = (write_lines("rows.jsonl", rows), "--questions-file", write("desk.json", DESK), "--json")
    before = set(folder.iterdir())
    assert message in failure(judgevet("train", *arguments, "--output=model", *options))["error"]
    assert set(folder.iterdir()) == before


def test_an_interrupted_training_leaves_the_old_model(report, tmp_path):
    def interrupt(step):
        if step.startswith("Judging"):
            raise KeyboardInterrupt

    folder = shutil.copytree(report.output, tmp_path / "model")
    with pytest.raises(KeyboardInterrupt):
        train(tickets(15), BILLING, folder, fast=True, progress=interrupt)
    assert LocalProvider(folder).system_one("My invoice is wrong.", DESK).model == report.model
    assert list(tmp_path.iterdir()) == [folder]


def test_a_model_of_format_1_still_opens_and_answers_as_it_did():
    questions, expected = (
        json.loads((STORED_MODEL / name).read_bytes()) for name in ("questions.json", "answers.json")
    )
    replies = LocalProvider(STORED_MODEL).system_one_batch(list(expected), questions)
    assert [reply.seen_in_training for reply in replies] == [True, False, False]
    for reply, answers in zip(replies, expected.values(), strict=True):
        for name, answer in answers.items():
            # These two use the zero-shot model, which has changed since. So has the id of a model that holds them.
            leeway = 0.3 if name in ("liked", "tone") else 0.05
            assert shares(reply.answers[name]) == pytest.approx(answer, abs=leeway), name


def test_a_model_of_format_1_keeps_its_id_unless_it_uses_zero_shot_answers(tmp_path):
    folder = shutil.copytree(STORED_MODEL, tmp_path / "model")
    assert LocalProvider(folder).default_model != "local-trained-20217af476775617bd6b"
    manifest = json.loads((folder / "model.json").read_bytes())
    del manifest["questions"]["liked"], manifest["questions"]["tone"]
    write(folder / "model.json", manifest)
    assert LocalProvider(folder).default_model == "local-trained-884221243ab08c2524ad"


@pytest.mark.parametrize("version", [2, 3])
def test_a_model_of_a_later_format_keeps_its_id_and_its_answers(version):
    folder = STORED_MODEL.with_name(f"trained-model-v{version}")
    stored = json.loads((folder / "answers.json").read_bytes())
    for state, expected in stored["answers"].items():
        reply = LocalProvider(folder).system_one(state, stored["questions"])
        assert (reply.model, reply.answers["desk"].probabilities) == (stored["id"], pytest.approx(expected, abs=0.05))


def test_a_question_that_zero_shot_refuses_can_be_learnt(tmp_path):
    questions = {"billing": {"type": "noul", "instructions": "Is this about billing? Never for parcels."}}
    rows = [{"state": row["state"], "expected": {"billing": row["expected"]["billing"]}} for row in tickets(30)]
    train(rows, questions, tmp_path / "model", holdout=0)
    assert LocalProvider(tmp_path / "model").system_one(rows[0]["state"], questions).answers["billing"].noul != 0.5


@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        ("model.json", lambda data: data.replace(b'_model": 1', b'_model": 4'), "later release"),
        ("model.json", lambda data: data.replace(b'"blend"', b'"magic"'), "damaged"),
        ("model.json", lambda data: data.replace(b'"claim"', b'"lost"'), "damaged"),
        ("model.json", lambda data: data.replace(b'"blend"', rb'"\ud800"'), "damaged"),
        ("model.json", lambda data: data[:50], "not valid JSON"),
        ("*.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, pattern, change, message):
    folder = shutil.copytree(STORED_MODEL, tmp_path / "model")
    [path] = folder.glob(pattern)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(JudgevetError, match=message):
        LocalProvider(folder).system_one("I was charged twice.", DESK)


def random_examples(count, copies=1):
    vectors = np.random.default_rng(0).normal(size=(count, 4)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    outcomes = (np.argsort(np.argsort(vectors[:, 0])) >= count // 2).astype(int)
    return ridge.Examples(
        [vectors], [csr_array((count, 1))], outcomes, np.arange(count) // copies, np.ones(count, bool), 2
    )


@pytest.mark.parametrize("copies", [1, 4])
def test_left_out_scores_equal_those_of_refitting_without_the_rows_family(copies):
    examples = random_examples(30, copies)
    _, left_out = ridge.solve(examples, examples.even_setting(0, 0.5))
    closeness, targets = ridge.kernel(examples.vectors[0] @ examples.vectors[0].T), examples.outcomes - 0.5
    for row in range(30):
        rest = examples.families != examples.families[row]
        duals = np.linalg.solve(closeness[rest][:, rest] + 0.5 * np.eye(rest.sum()), targets[rest])
        assert left_out[row, 1] - 0.5 == pytest.approx(closeness[row, rest] @ duals, abs=1e-4)


def test_a_set_too_large_for_one_solve_gives_nearly_the_same_scores(monkeypatch):
    examples = random_examples(2400)
    closeness = ridge.kernel(examples.vectors[0] @ examples.vectors[0].T)
    whole, _ = ridge.solve(examples, examples.even_setting(0, 0.5))
    monkeypatch.setattr(ridge, "_ROWS_PER_SOLVE", 900)
    in_parts, _ = ridge.solve(examples, examples.even_setting(0, 0.5))
    assert np.abs(closeness @ (whole - in_parts)).mean() < 0.03


def test_tune_prints_a_gate_command_that_reaches_the_trained_model(folder):
    shutil.copytree(ROOT / "examples", "examples")
    write("team.json", {"team": json.loads(Path("examples/questions.json").read_text())["team"]})
    judgevet("train", "examples/tickets.csv", "--questions-file", "team.json", "--output", "m", "--fast")
    tune = ("tune", "m/holdout.jsonl", "--policy", "examples/routing.json", "--max-error", 0.5, "--output", "t.json")
    command = json.loads(judgevet(*tune, "--json").stdout)["gate_command"]
    shutil.copy("examples/ticket.txt", "STATE.txt")
    assert "Certified" in judgevet(*shlex.split(command)[1:]).stderr
