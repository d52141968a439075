"""Input far past each limit is refused within a cap on memory and processor time."""

import json
import resource
import zipfile

import pytest
from PIL import Image

from tests.support import NOUL, failure, image_bytes, judgevet, write

GATE = ("text", "--questions-file", "q.json", "--json")
BATCH = ("--questions-file", "q.json", "--output", "out.jsonl", "--json")
MIB = 1 << 20


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20,) * 2)

    return failure(judgevet(*arguments, preexec_fn=cap, env={"OPENBLAS_NUM_THREADS": "1"}))["error"]


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (("--state-file", "/dev/zero", *GATE[1:]), "32 MiB"),
        (("text", "--questions-file", "/dev/zero", "--json"), "4 MiB"),
        ((*GATE, "--policy", "/dev/zero"), "4 MiB"),
        ((*GATE, "--evidence-file", "/dev/zero"), "1 MiB"),
        (("batch", "/dev/zero", *BATCH), "NUL"),
    ],
)
def test_an_endless_file(folder, arguments, limit):
    assert limit in capped(*arguments)


@pytest.mark.parametrize(
    ("name", "piece", "count"),
    [("in.jsonl", "x", 40 * MIB), ("in.csv", "x\n", 0), ("in.json", '{"state": "x"},\n', 3 * MIB)],
    ids=["line", "cell", "array"],
)
def test_a_huge_row(folder, name, piece, count):
    start = {"in.jsonl": '{"state": "', "in.json": "[\n", "in.csv": 'text\n"' + ("x" * MIB + "\n") * 40}[name]
    assert "32 MiB" in capped("batch", write(name, start + piece * count), *BATCH)


@pytest.mark.parametrize("option", ["--state-file", "--questions-file", "--policy", "--evidence-file"])
def test_a_million_brackets(folder, option):
    files = {"--state-file": "q.json", "--questions-file": "q.json", option: write("deep", "[" * 1_000_000)}
    assert "64 levels" in capped(*(word for pair in files.items() for word in pair), "--json")


def test_millions_of_empty_arrays(folder):
    assert "opening brackets" in capped("--state-file", write("s", "[" + "[]," * 10_000_000 + "1]"), *GATE[1:])


def test_too_many_questions_or_labels(folder):
    write("q.json", dict.fromkeys(map(str, range(50_000)), NOUL["clear"]))
    assert "1000 questions" in capped(*GATE)
    write("q.json", {"q": {"type": "choice", "criteria": dict.fromkeys(map(str, range(200_000)))}})
    assert "255 labels" in capped(*GATE)


@pytest.mark.parametrize(("count", "size", "limit"), [(17, 1, "16 images"), (1, 9, "8 MiB"), (5, 7, "32 MiB")])
def test_too_many_or_too_large_images(folder, count, size, limit):
    (folder / "a.png").write_bytes(image_bytes() + bytes(size * MIB))
    images = [{"id": str(number), "path": "a.png", "media_type": "image/png"} for number in range(count)]
    manifest = write("m.json", {"images": images, "by_question": {"clear": [image["id"] for image in images]}})
    assert limit in capped(*GATE, "--evidence-file", manifest)


@pytest.mark.parametrize(
    ("settings", "limit"),
    [("a" + ".a" * 400_000 + "=1", "200 dots"), ("a=" + "[" * 400_000, "64 levels"), ("#" * (MIB + 1), "1 MiB")],
    ids=["dotted", "deep", "long"],
)
def test_a_huge_gate_file(folder, settings, limit):
    write("gate.toml", settings)
    assert limit in capped("text", "--gate=.", "--json")


@pytest.mark.parametrize("height", [10_000, 10_001, 17_000])
def test_a_photo_from_a_phone_of_very_many_pixels(folder, height):
    Image.new("L", (12_000, height)).save("a.jpg")
    command = (*GATE, "--image=a.jpg", "--provider=judgevet.testing:FakeMediaSystemOnePort")
    if height > 10_000:
        assert "120 megapixels" in capped(*command)
    else:
        assert ((done := judgevet(*command)).returncode, done.stderr) == (0, "")


def test_a_workbook_that_unpacks_to_over_a_gigabyte(folder):
    with (
        zipfile.ZipFile("in.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("sheet", "w") as sheet,
    ):
        sheet.writelines(bytes(MIB) for _ in range(1025))
    assert "1024 MiB" in capped("batch", "in.xlsx", *BATCH)


def test_a_state_just_under_the_limit_is_sent_whole(service):
    text = "word " * (6 * MIB)
    assert judgevet("--state-file", write("s.txt", text), *GATE[1:]).returncode == 0
    assert json.loads(service.requests[0].body)["state"] == text
