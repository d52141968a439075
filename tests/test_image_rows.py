"""Rows that carry pictures, with any provider."""

import base64
import io
import json
import os
import random
import shutil
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from examples.parts.draw import washer
from judgevet.batch import read_rows, run_batch
from judgevet.pictures import opened
from judgevet.testing import FakeMediaSystemOnePort, FakeSystemOnePort
from tests.support import NOUL, failure, image_bytes, judgevet, read_lines, write, write_lines

BATCH = ("--questions-file=q.json", "--output=out.jsonl", "--json")


def saved(picture, form, **options):
    picture.save(data := io.BytesIO(), form, **options)
    return data.getvalue()


def grey_ramp():
    return Image.linear_gradient("L").resize((320, 300))


def turned(form):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(grey_ramp().rotate(90, expand=True), form, exif=exif)


def black_on_clear():
    picture = Image.new("RGBA", (320, 300))
    picture.putalpha(grey_ramp().point(lambda value: 255 - value))
    return saved(picture, "PNG")


@pytest.mark.parametrize(
    "data",
    [
        *map(turned, ("JPEG", "PNG", "WEBP")),
        black_on_clear(),
        saved(grey_ramp().convert("CMYK"), "JPEG"),
        saved(grey_ramp().convert("P"), "PNG"),
        saved(grey_ramp(), "JPEG", progressive=True),
        saved(grey_ramp(), "MPO", save_all=True, append_images=[Image.new("L", (8, 8))]),
        saved(Image.fromarray(np.asarray(grey_ramp(), np.uint16) * 257), "PNG"),
    ],
    ids=["turned JPEG", "turned PNG", "turned WebP", "transparent", "CMYK", "palette", "grey", "depth map", "16 bits"],
)
def test_a_picture_is_read_as_it_is_shown(data):
    gaps = np.asarray(opened(data, 300), int) - np.asarray(grey_ramp().convert("RGB"))
    assert abs(gaps).mean() < 2


def claiming(width, height):
    """A small PNG whose header gives this size."""
    data = image_bytes()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def test_a_picture_that_cannot_be_used_is_its_own_rows_error(service, folder):
    inside = folder / "in"
    inside.mkdir()
    files = {
        "GOOD.JPG": image_bytes("JPEG"),
        "cut.jpg": saved(grey_ramp(), "JPEG")[:900],
        "huge.png": claiming(10**5, 10**5),
    }
    files |= {
        "notes.png": b"hello",
        "small.png": image_bytes(size=(9, 9)),
        "../secret.png": image_bytes(),
        "big.png": b"",
    }
    files["moving.png"] = saved(grey_ramp(), "PNG", save_all=True, append_images=[Image.new("L", (320, 300))])
    for name, data in files.items():
        (inside / name).write_bytes(data)
    os.truncate(inside / "big.png", 65 << 20)
    (inside / "link.png").symlink_to(folder / "secret.png")
    expected = {"cut.jpg": "cut short", "huge.png": "120 megapixels", "notes.png": "not a PNG", "big.png": "64 MiB"}
    expected |= {"small.png": "280 to 1568", "gone.png": "names no file", "moving.png": "animation"}
    expected |= dict.fromkeys(["../secret.png", "link.png", str(folder / "secret.png"), "http://a/b.png"], "below it")
    write_lines("in/rows.jsonl", [{"id": name, "images": [name]} for name in [*expected, "GOOD.JPG"]])
    assert judgevet("batch", "in/rows.jsonl", *BATCH).returncode == 1
    *errors, good = read_lines("out.jsonl")
    assert [record["id"] for record in errors if expected[record["id"]] not in record["error"]] == []
    [request] = service.requests
    [asset] = request.json["assets"].values()
    assert (base64.b64decode(asset["data_base64"]), "answers" in good) == (files["GOOD.JPG"], True)
    assert b"GOOD" not in request.body


def test_resuming_and_the_cache_go_by_content(service):
    Path("a.png").write_bytes(image_bytes())
    write_lines("in.jsonl", [{"images": ["a.png"]}])
    run = ("batch", "in.jsonl", *BATCH, "--cache=cache.db")
    judgevet(*run)
    shutil.move("a.png", "b.png")
    write_lines("in.jsonl", [{"images": ["b.png"]}])
    assert json.loads(judgevet(*run).stdout)["asked"] == 0
    assert judgevet("--image=b.png", "--questions-file=q.json", "--cache=cache.db").returncode == 0
    assert len(service.requests) == 1
    Path("b.png").write_bytes(image_bytes(colour="blue"))
    judgevet(*run)
    assert len(service.requests) == 2


def test_tables_folders_and_exports_give_the_same_rows(service):
    Path("photos/yes").mkdir(parents=True)
    Path("photos/yes/A.PNG").write_bytes(image_bytes())
    write("photos/yes/Thumbs.db", "\0")
    write("t.csv", "Photos;ok\n\nphotos\\yes\\A.PNG;yes\n")
    write_lines("in.jsonl", [{"images": ["photos/yes/A.PNG"], "expected": {"clear": True}}])
    ways = [("in.jsonl", "--export=export.csv"), ("export.csv",), ("photos", "--label=clear=folder")]
    for way in [*ways, ("t.csv", "--image-column=photos", "--label=clear=ok")]:
        assert judgevet("batch", *way, *BATCH).returncode == 0
        assert [record["expected"] for record in read_lines("out.jsonl")] == [{"clear": True}]
    assert len(service.requests) == 1


def test_a_provider_that_takes_no_images_stops_the_batch(folder):
    Path("a.png").write_bytes(image_bytes())
    rows = write_lines("in.jsonl", [{"state": "text", "images": ["a.png"]}])
    provider = f"--provider=judgevet.testing:{FakeSystemOnePort.__name__}"
    assert failure(judgevet("batch", rows, *BATCH, provider))["kind"] == "capability"


def test_copies_share_a_family_and_parts_on_one_rig_do_not(folder):
    chance = random.Random(0)
    for number in range(30):
        washer(chance, number % 2).save(f"{number}.png")
    Image.open("0.png").resize((200, 200)).save("smaller.jpg", quality=80)
    names = [*(f"{number}.png" for number in range(30)), "smaller.jpg"]
    rows = [{"state": "The same note", "images": [name], "expected": {"clear": True}} for name in names]
    run_batch(rows, NOUL, FakeMediaSystemOnePort(), output="out.jsonl")
    first, *others, copy = (record.get("family_fingerprint") for record in read_lines("out.jsonl"))
    assert (first is not None, first == copy, set(others)) == (True, True, {None})


def test_memory_does_not_hold_the_pictures(folder):
    class Forgetful(FakeMediaSystemOnePort):
        evidence = property(lambda self: [])

    for number in range(200):
        Path(f"{number}.png").write_bytes(image_bytes(colour=(number, 0, 0)) + bytes(1 << 20))
    write_lines("in.jsonl", [{"images": [f"{number}.png"]} for number in range(200)])
    tracemalloc.start()
    try:
        assert run_batch(read_rows("in.jsonl"), NOUL, Forgetful(), output="out.jsonl").asked == 200
        assert tracemalloc.get_traced_memory()[1] < 80 << 20  # reading one file reserves 64 MiB
    finally:
        tracemalloc.stop()


def test_the_report_shows_mistakes_as_thumbnails(service):
    Path('"><b>.png').write_bytes(image_bytes())
    write_lines("in.jsonl", [{"images": ['"><b>.png'], "expected": {"clear": False}}])
    judgevet("batch", "in.jsonl", *BATCH)
    judgevet("replay", "out.jsonl", "--policy=p.json", "--report=r.html", "--input=in.jsonl")
    before, _, after = Path("r.html").read_text().partition('src="data:image/jpeg;base64,')
    assert Image.open(io.BytesIO(base64.b64decode(after.partition('"')[0]))).getpixel((9, 9))[0] > 250
    assert before.endswith('title="&#34;&gt;&lt;b&gt;.png" ')
