"""The image model on a task of photos: its constants on the training split, and then accuracy and speed.

python -m benchmarks.images --data DIR --peers PYTHON [--quick]
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from benchmarks.harness import parser
from benchmarks.local_speed import ask_peer, compare
from benchmarks.local_tasks import Row, Task, calibration_error, likeliest
from judgevet.batch import run_batch
from judgevet.local import LocalProvider, train
from judgevet.local.engine.vision import picture_vectors
from judgevet.local.images.captions import Captions, captions_of
from judgevet.local.images.matching import EVEN_FIT, SLOPES, match
from judgevet.local.zero_shot.reading import Reading
from judgevet.questions import as_questions
from judgevet.records.flat import saved_answer
from judgevet.records.format import Records

PHONE_PHOTO = (4032, 3024)


def constants(task: Task, captions: Captions) -> None:
    [(name, question)] = task.questions.items()
    meanings = picture_vectors([row["images"][0] for row in task.train], Path.read_bytes)[:, 0]
    truth = np.array([[row["expected"][name] == label for label in question["criteria"]] for row in task.train])
    among = match(captions, meanings).log_odds / SLOPES["kinds"]
    [slope] = minimize(lambda slope: -log_softmax(slope * among, axis=1)[truth].mean(), [1.0]).x
    alone = (match(Captions((each, each), "presence"), meanings).log_odds for each in captions.descriptions)
    fits = np.array([EVEN_FIT + odds[:, 1] / SLOPES["presence"] for odds in alone]).T

    def loss(parameters: Any) -> float:
        odds = parameters[0] * (fits - parameters[1])
        return float(-log_expit(odds[truth]).mean() - log_expit(-odds[~truth]).mean())

    print(f"A Choice's slope: {slope:.2f}. A Noul's slope and even fit: {minimize(loss, [1.0, 0.0]).x.round(2)}.\n")


def answered(provider: LocalProvider, questions: Any, rows: list[Row], scratch: Path) -> tuple[list[Any], float]:
    """The records, and the rows a second from files to answers."""
    output = Path(tempfile.mkdtemp(dir=scratch), "records.jsonl")
    start = time.perf_counter()
    run_batch([{"images": row["images"]} for row in rows], questions, provider, output=output)
    return list(Records(output)), len(rows) / (time.perf_counter() - start)


def score(title: str, provider: LocalProvider, questions: Any, rows: list[Row], truths: Any, scratch: Path) -> None:
    records, _ = answered(provider, questions, rows, scratch)
    answers = [likeliest(saved_answer(record, name)) for record in records for name in questions]
    said, confidence = map(np.array, zip(*answers, strict=True))
    right, unable = said == np.ravel(truths), np.mean([each is None for each in said])
    if set(np.ravel(truths)) == {True, False}:
        accuracy = f"{(right[np.ravel(truths)].mean() + right[~np.ravel(truths)].mean()) / 2:.3f}, balanced"
    else:
        accuracy = f"{right.mean():.3f}"
    print(f"| {title} | {accuracy} | {calibration_error(confidence, right):.3f} | {unable:.3f} |", flush=True)


def main() -> None:
    options = parser(__doc__).parse_args()
    if options.data is None:
        print("Skipped: this benchmark needs --data.")
        return
    task = Task(options.data, "clothing", 40 if options.quick else None)
    for row in (*task.train, *task.test):
        row["images"] = [options.data / task.name / name for name in row["images"]]
    [(name, question)] = as_questions(task.questions).items()
    captions, labels = captions_of(Reading(name, question)), [row["expected"][name] for row in task.test]
    descriptions = [each[0] for each in captions.descriptions]
    constants(task, captions)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print("| On clothing | Accuracy | Calibration error | Cannot tell |\n|---|---|---|---|")
        score("Zero-shot", LocalProvider(), task.questions, task.test, labels, scratch)
        nouls = {each: {"type": "noul", "instructions": f"Does the photo show {each}?"} for each in descriptions}
        truths = [[label == each for each in question.criteria] for label in labels]
        score("Zero-shot, a Noul for each label", LocalProvider(), nouls, task.test, truths, scratch)
        train(task.train, task.questions, scratch / "model", holdout=0)
        score("Trained", LocalProvider(scratch / "model"), task.questions, task.test, labels, scratch)

        large = [{"images": [scratch / f"{number}.jpg"]} for number in range(24)]
        for row, original in zip(large, task.test, strict=False):
            picture = np.asarray(Image.open(original["images"][0]).resize(PHONE_PHOTO), np.int16)
            grain = np.random.default_rng(0).integers(-6, 7, picture.shape, np.int16)  # for a real photo's file size
            Image.fromarray((picture + grain).clip(0, 255).astype(np.uint8)).save(row["images"][0], quality=90)
        print("\n| From files to answers | judgevet | transformers | Ratio |\n|---|---|---|---|")
        peer = partial(ask_peer, options.peers, scratch, "images", labels=descriptions, batch_sizes=[4, 16])
        for title, rows in (("400 pixels", task.test[:96]), ("12 megapixels", large)):
            ours = max(answered(LocalProvider(), task.questions, rows, scratch)[1] for _ in range(2))
            compare(title, ours, peer(paths=[str(row["images"][0]) for row in rows]))


if __name__ == "__main__":
    main()
