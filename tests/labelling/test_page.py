"""The labelling page, in a real browser."""

import contextlib
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from judgevet.batch import read_rows
from tests.labelling.rows import QUESTIONS, THREE, aisle_of, lists
from tests.support import QUESTIONS as EVERY_TYPE
from tests.support import image_bytes, running, write, write_lines

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
expect.set_options(timeout=60_000)

# Read in one step, since the page changes by itself as the model learns.
ROW_ON_SCREEN = """() => {
    const one = selector => document.querySelector(selector);
    if (one("#rows").hidden || one("#activity").textContent || one("main").ariaBusy === "true") return null;
    return [one("#stages [aria-current]").innerText, !!one(".options .marked"), one("#content dd").innerText];
}"""


@pytest.fixture(scope="module")
def browser():
    options = ["--disable-background-networking", *(["--no-sandbox"] if os.getuid() == 0 else [])]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


@contextlib.contextmanager
def labelling(rows, questions=QUESTIONS):
    asked = ["--questions-file", write("q.json", questions)] if questions else []
    command = ("label", write_lines("in.jsonl", rows), *asked, "--max-error=0.1", "--output=gate", "--no-browser")
    with running("judgevet", *command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        yield process.stderr.readline().split()[-1]


def opened(browser, url, **options):
    page = browser.new_context(**options).new_page()
    page.strays = []
    page.on("request", lambda request: request.url.startswith(url) or page.strays.append(request.url))
    page.on("pageerror", lambda error: page.strays.append(error))
    page.goto(url)
    return page


def press(page, key):
    """The page is busy from the key until it shows the reply. The last screen comes unasked, and ignores keys."""
    page.keyboard.press(key)
    page.wait_for_selector("main[aria-busy=false]")


def key_for(text):
    return str(1 + THREE.index(aisle_of(text)))


def label_one(page):
    press(page, key_for(page.inner_text("#content dd")))


def stored():
    return {row.id: row.expected for row in read_rows("gate.labels/labels.sqlite")}


def assert_sound(page, name):
    """With JUDGEVET_SCREENSHOTS set to a folder, each screen is also saved there."""
    for scheme, width in (("dark", 375), ("light", 1100)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 620 if width > 400 else 760})
        assert Axe().run(page).response["violations"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("JUDGEVET_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{scheme}.png")
    assert page.strays == []


def test_from_no_questions_to_a_certified_gate_by_keyboard(browser, folder):
    with labelling(lists(700), None) as url:
        page = opened(browser, url)
        page.get_by_label("The question").fill("Which aisle?")
        page.get_by_label("The labels").fill("fruit: anything from a tree\ntools\nclothes")
        assert_sound(page, "setup")
        page.get_by_label("A short name").fill("aisle")
        page.keyboard.press("Enter")
        expect(page.locator("#rows")).to_be_visible()
        seen, last_stage = set(), None
        while not page.is_visible("#done"):
            shown = page.evaluate(ROW_ON_SCREEN)
            if shown is None:
                page.wait_for_timeout(20)
                continue
            stage, is_suggested, text = shown
            # The row that is on the screen as the check starts was picked before it.
            assert not (is_suggested and stage == last_stage == "Check")
            if (stage, is_suggested) not in seen:
                assert_sound(page, stage.lower())
            seen.add((stage, is_suggested))
            last_stage = stage
            press(page, key_for(text))
        assert {("Teach", True), ("Check", False)} <= seen
        assert_sound(page, "done")
    assert json.loads(Path("gate/policy.json").read_bytes())["certificate"]["bounds"] == {"error": 0.1}
    assert all(row.expected["aisle"] == aisle_of(row.state) for row in read_rows("gate.labels/labels.sqlite"))


def test_labels_survive_a_kill_and_two_tabs_neither_lose_nor_double_one(browser, folder):
    with labelling(lists(200)) as url:
        one = opened(browser, url)
        expect(one.locator("#rows")).to_be_visible()
        other = opened(browser, url)
        expect(other.locator("#rows")).to_be_visible()
        for tab in (one, other) * 3:
            label_one(tab)
        last = one.inner_text("#row-id")
        press(one, "ArrowRight")
        press(one, "ArrowLeft")
        assert one.inner_text("#row-id").split()[-1] == last.split()[-1]
    assert len(stored()) == 6
    expect(one.locator("#error")).to_contain_text("has stopped")
    with labelling(lists(200)) as url:
        page = opened(browser, url)
        expect(page.locator("#labelled")).to_have_text("6")
        row = sorted(stored(), key=len)[-1]
        page.keyboard.press("Alt+KeyE")
        expect(page.locator("#found button")).to_have_count(6)
        assert_sound(page, "earlier")
        page.fill("#search", f"{row} ")
        expect(page.locator("#found button")).to_have_count(1)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        wrong = THREE[THREE.index(stored()[row]["aisle"]) - 1]
        page.keyboard.type(wrong[:3])
        press(page, "Enter")
    assert (len(stored()), stored()[row]) == (6, {"aisle": wrong})


def test_several_questions_many_labels_and_any_content(browser, folder):
    Path("a.png").write_bytes(image_bytes())
    hostile = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    state = {"عنوان": "لم يصل الطرد بعد!", hostile: hostile, "number": 12345678901234567890, "log": "line\n" * 400}
    rows = [{"state": {**state, "at": at}, "images": ["a.png"]} for at in range(12)]
    many = {"type": "choice", "criteria": {f"Topic_{number}": None for number in range(254)} | {"Überweisung": hostile}}
    with labelling(rows, {"topic": many, **EVERY_TYPE}) as url:
        page = opened(browser, url)
        for select in (
            page.locator("#drafts select:visible:enabled").all() if page.wait_for_selector("#drafts *") else ()
        ):
            select.select_option(index=1)
        page.get_by_text("Start labelling").click()
        expect(page.locator("#content")).to_contain_text("12345678901234567890")
        expect(page.locator("#content img")).to_have_js_property("naturalWidth", 320)
        assert (page.locator("#content script").count(), hostile in page.inner_text("#content")) == (0, True)
        assert page.locator("#content dd").first.evaluate("each => getComputedStyle(each).direction") == "rtl"
        assert_sound(page, "several")
        page.keyboard.type("uberw")
        for key in ("Enter", "1", "ArrowLeft", "2", "2"):
            page.keyboard.press(key)
        press(page, "4")
    assert list(stored().values()) == [{"topic": "Überweisung", "clear": False, "risk": "high", "quality": 3}]


def test_another_page_can_neither_read_nor_post(folder):
    def status(url, **headers):
        body = None if url.endswith("/") else b'{"tab": "t"}'
        request = urllib.request.Request(url, body, {"Content-Type": "application/json", **headers})
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status
        except urllib.error.HTTPError as error:
            return error.code

    with labelling(lists(30)) as url:
        assert (status(url), status(f"{url}next"), status(url.rsplit("/", 2)[0] + "/next")) == (200, 200, 404)
        assert status(f"{url}next", **{"Sec-Fetch-Site": "same-site"}) == status(url, Host="elsewhere.test") == 403
        assert status(f"{url}next", **{"Content-Type": "text/plain"}) == 404
