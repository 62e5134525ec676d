"""Each tab, in a real browser. Set INTRASPEECH_SCREENSHOTS to a folder to keep pictures of them."""

import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from keras_intraspeech.presets import preset_metadata
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

MARKUP = "<img src=x onerror=\"document.title='hit'\"><b>bold</b>"
WAIT = 300_000
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")


@pytest.fixture(scope="module")
def address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-u", "-m", "keras_intraspeech", "play", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f"http://127.0.0.1:{port}" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=WAIT)
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    arguments = [offline, "--no-proxy-server", "--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture
def visit(address, browser, request):
    pages, elsewhere = [], []

    def note(sent):
        if urlsplit(sent.url).hostname not in ("127.0.0.1", None) and sent.failure != "csp":
            elsewhere.append(sent.url)

    def visit(tab):
        pages.append(page := browser.new_page(viewport={"width": 1280, "height": 900}))
        page.set_default_timeout(WAIT)
        page.on("requestfailed", note)
        page.goto(address)
        page.get_by_role("tab", name=tab).click()
        return page

    yield visit
    if folder := os.environ.get("INTRASPEECH_SCREENSHOTS"):
        pages[0].screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    for page in pages:
        assert page.title() != "hit"
        page.close()
    assert elsewhere == []


def box(page, name):
    return page.locator(f"#{name} textarea")


def says(page, name, pattern):
    expect(box(page, name)).to_have_value(re.compile(pattern))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_talking(visit):
    page, other = visit("Talk to the agent"), visit("Talk to the agent")
    for each in (page, other):
        says(each, "house-message", "bedroom.*drum.*guitar")
    first, view = box(page, "house-message").input_value(), page.locator("#view img")
    press(other, "New house")
    expect(box(other, "house-message")).not_to_have_value(first)

    before = view.get_attribute("src")
    press(page, "Turn left")
    expect(view).not_to_have_attribute("src", before)
    assert box(page, "house-message").input_value() == first
    press(page, "Send")
    says(page, "house-message", "Type an order")

    page.get_by_label("Silent").check()
    says(page, "house-message", "bedroom")
    page.get_by_label("An order or a question").fill(MARKUP)
    press(page, "Send")
    says(page, "house-message", "too long")
    assert box(page, "conversation").input_value() == ""
    page.get_by_label("Ours").check()
    says(page, "house-message", "bedroom")
    press(page, "Send")
    says(page, "conversation", re.escape(MARKUP))
    press(page, "What's the color of the drum?")
    says(page, "conversation", r"Agent: \w+ .*ask_color\(drum\): right")
    assert box(other, "conversation").input_value() == ""


@pytest.mark.parametrize("tries", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_teaching(visit, tmp_path, tries):
    page = visit("Teach a word")
    preview, toy = page.locator("#preview img"), box(page, "toy")
    before, text = preview.get_attribute("src"), toy.input_value()
    press(page, "2. Teach")
    says(page, "teach-message", "Make the lesson first")
    toy.fill(text.replace("sphere", "spere"))
    says(page, "teach-message", "sphere")
    toy.fill(text.replace("sphere", "cone"))
    expect(preview).not_to_have_attribute("src", before)

    page.get_by_label("number input for Captions").fill("8")
    page.get_by_label("number input for Steps").fill("12")
    press(page, "1. Make the lesson")
    says(page, "teach-message", "8 captioned frames of the mushroom")
    press(page, "2. Teach")
    expect(page.get_by_text(re.compile("Teaching - "))).to_be_visible()
    says(page, "teach-message", "It was taught mushroom")
    with page.expect_download() as download:
        page.locator("#preset a").click()
    zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    assert "mushroom" in preset_metadata(tmp_path / "my_agent")["description"]
    if tries:
        press(page, "3. Try the word")
        says(page, "teach-message", r"Before: .* of 20 houses.\nAfter: .* of 20")
        expect(page.locator("#after img")).to_have_attribute("src", re.compile(r"\.gif$"))


def test_captioning_and_imagining(visit, tmp_path):
    page = visit("Caption and imagine")
    (tmp_path / "notes.png").write_text("no picture")
    page.locator("#upload input[type=file]").set_input_files(tmp_path / "notes.png")
    says(page, "caption", "notes.png")
    page.locator("#upload").get_by_label("Clear").click()
    Image.fromarray(ToyhouseEnv().reset(seed=1)[0]["image"]).save(tmp_path / "frame.png")
    page.locator("#upload input[type=file]").set_input_files(tmp_path / "frame.png")
    says(page, "caption", "^[a-z]+( [a-z]+)+$")

    page.get_by_label("A caption to draw").fill("?")
    press(page, "Imagine")
    says(page, "remark", "no word to draw")
    page.get_by_label("A caption to draw").fill("a red drum on a zebra")
    press(page, "Imagine")
    says(page, "remark", "no token for: zebra")
    expect(sheet := page.locator("#sheet img")).to_be_visible()
    first = sheet.get_attribute("src")
    press(page, "Imagine")
    expect(sheet).not_to_have_attribute("src", first)


def test_programs(visit):
    page = visit("Run a program")
    press(page, "Run")
    says(page, "trace", r"^Completed[\s\S]*goto\(1, 1\)")
    page.get_by_label("Gridcraft program").fill("mine(Wood)\nmine(Irn)")
    press(page, "Run")
    says(page, "trace", "[Ll]ine 2.*Iron")
    page.get_by_label("Toyhouse", exact=True).check()
    expect(page.get_by_label("Toyhouse program")).to_be_visible()
    press(page, "Run")
    says(page, "trace", r"^Completed[\s\S]*hand_me\(teddy\)")
    expect(page.locator("#film img")).to_have_attribute("src", re.compile(r"\.gif$"))


def test_it_answers_to_no_other_name(address):
    with pytest.raises(HTTPError, match="400"):
        urlopen(Request(address, headers={"Host": "elsewhere.test"}))
