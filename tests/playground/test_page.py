"""Each tab, in a real browser. Set INTRASPEECH_SCREENSHOTS to a folder to keep pictures of them."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from keras_intraspeech.presets.keepsakes import Keepsakes
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from tests.playground.uploads import CACTUS, textured

MARKUP = "<img src=x onerror=\"document.title='hit'\"><b>bold</b>"
WAIT = 300_000
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")


@pytest.fixture(scope="module")
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def address(temporary):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-u", "-m", "keras_intraspeech", "play", "--port", str(port)]
    # Gradio then keeps a closed page's state for a second, in place of an hour.
    settings = os.environ | {"GRADIO_IS_E2E_TEST": "1", "TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=settings) as server:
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

    def visit(tab, width=1280):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}))
        page.set_default_timeout(WAIT)
        page.on("requestfailed", note)
        page.goto(address)
        page.get_by_role("tab", name=tab).click()
        return page

    yield visit
    for page in (page for page in pages[::-1] if not page.is_closed()):
        if folder := os.environ.get("INTRASPEECH_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
        assert page.title() != "hit"
        page.close()
    assert elsewhere == []


def box(page, name):
    return page.locator(f"#{name} textarea")


def says(page, name, pattern):
    expect(box(page, name)).to_have_value(re.compile(pattern))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def order(page, text):
    page.get_by_label("An order or a question").fill(text)
    press(page, "Send")


def test_talking(visit):
    page, other = visit("Talk to the agent"), visit("Talk to the agent")
    for each in (page, other):
        says(each, "house-message", r"Bedroom: [\s\S]*\.$")
    first, view = box(page, "house-message").input_value(), page.locator("#view img")
    assert all(word in first for word in ("drum", "guitar", "table"))
    other.get_by_label("3", exact=True).check()
    says(other, "house-message", r"^(\w+: .*\n){2}\w+: .*$")

    before = view.get_attribute("src")
    press(page, "Turn left")
    expect(view).not_to_have_attribute("src", before)
    press(page, "Send")
    says(page, "conversation", "Type an order")
    order(page, "lift the zörp")
    says(page, "conversation", "Ours: i do not know the word zörp$")
    assert box(page, "house-message").input_value() == first
    order(page, MARKUP)
    says(page, "conversation", re.escape(MARKUP) + r"\n.")
    press(page, "What's the color of the drum?")
    says(page, "conversation", r"color of drum.\nOurs: \w+\n✓ Ours did that")
    page.get_by_label("Silent").check()
    order(page, "lift the teapot")
    says(page, "conversation", r"[✓✗] Silent .*$")
    for number in range(6):
        order(page, f"lift the thing{number}")
        says(page, "conversation", f"The page: i do not know the word thing{number}$")
    # The newest line is the one in view.
    is_at_the_end = "e => e.scrollTop > 0 && e.scrollTop + e.clientHeight > e.scrollHeight - 5"
    page.wait_for_function(is_at_the_end, arg=box(page, "conversation").element_handle())
    assert box(other, "conversation").input_value() == ""


@pytest.mark.parametrize("width", [390, 1280])
def test_the_order_box_and_stop_stay_in_view(visit, width):
    page = visit("Talk to the agent", width)
    expect(page.locator("#view img")).to_be_visible()
    press(page, "Take the drum to the bedroom.")
    says(page, "conversation", "You: Take")
    page.mouse.wheel(0, 9999)
    expect(page.get_by_label("An order or a question")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Stop")).to_be_in_viewport(ratio=1)
    press(page, "Stop")
    says(page, "conversation", "Ours was stopped")


def type_toy(page, name="mushroom", shape="sphere"):
    part = {"shape": shape, "center": [0, 0.5, 0], "size": [1, 1, 1]}
    page.locator("#toy .cm-content").fill(json.dumps({"name": name, "parts": [part]}))


def teach_page(visit, width=1280):
    page = visit("Teach a word")
    # On a narrow page, the tab is in a menu.
    page.set_viewport_size({"width": width, "height": 800})
    says(page, "toy-message", "This is the mushroom")
    return page


def upload(page, *paths):
    page.get_by_label("Upload a mesh").check()
    page.locator("#mesh input[type=file]").last.set_input_files(paths)


def decline_to_reload(page):
    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()


def score(page, word):
    press(page, "Try the word")
    says(page, "teach-message", after := rf"After: it lifted the {word} in (\d+) of 20")
    return int(re.search(after, box(page, "teach-message").input_value())[1])


def test_a_typed_toy_is_checked_as_it_is_typed(visit):
    page = teach_page(visit)
    preview = page.locator("#preview img")
    before = preview.get_attribute("src")
    expect(page.get_by_text("is its full extent along")).to_be_visible()
    expect(page.locator("#mesh")).to_be_hidden()
    press(page, "Try the word")
    says(page, "teach-message", "Teach the word mushroom first")
    type_toy(page, shape="cone")
    expect(preview).not_to_have_attribute("src", before)
    type_toy(page, shape="spere")
    says(page, "toy-message", "part 1: unknown shape 'spere'. Did you mean 'sphere'")
    expect(box(page, "toy-message")).to_be_in_viewport(ratio=1)
    expect(preview).to_have_count(0)
    type_toy(page, MARKUP)
    says(page, "toy-message", "a name is one word.*<img")
    type_toy(page, "seven")
    says(page, "toy-message", "'seven' is a number")
    press(page, "Teach")
    says(page, "teach-message", "'seven' is a number")


def test_a_mesh_of_several_files(visit, tmp_path):
    page = teach_page(visit)
    preview = page.locator("#preview img")
    mesh, buffer, texture = textured(tmp_path, "My Sail (2).gltf")
    upload(page, mesh, buffer)
    says(page, "toy-message", r"^My Sail \(2\).gltf: .*'green \(1\).png', which was not uploaded")
    page.locator("#mesh").get_by_label("Clear").click()
    says(page, "toy-message", "Upload one")
    upload(page, mesh, buffer, texture)
    says(page, "toy-message", "This is the sail. It keeps its own colours")
    before = preview.get_attribute("src")
    page.get_by_label("-y", exact=True).check()
    expect(preview).not_to_have_attribute("src", before)
    page.get_by_label("Takes the drawn colour").check()
    says(page, "toy-message", "It takes the drawn colour")
    page.get_by_label("Name", exact=True).fill("floor")
    says(page, "toy-message", "already knows the name 'floor'")
    page.get_by_label("Name", exact=True).fill("Kite")
    says(page, "toy-message", "This is the kite")


@pytest.mark.parametrize("width", [390, 1280])
def test_a_lesson_shows_the_latest_toy_uncropped_and_can_be_stopped(visit, width):
    page = teach_page(visit, width)
    type_toy(page, word := "z" * 40)
    press(page, "Teach")
    says(page, "teach-message", rf"Teaching the word {word}: \d+% left")
    expect(page.locator("#editor")).to_have_attribute("inert", "")
    press(page, "Stop")
    says(page, "teach-message", "^Stopped")
    expect(page.locator("[inert]")).to_have_count(0)
    expect(page.locator("#preset a")).to_have_count(0)

    expect(page.locator("#lesson figcaption")).to_contain_text([word] * 10)
    for figure in page.locator("#lesson figure").all():
        assert figure.evaluate("e => e.scrollWidth <= e.clientWidth")
        assert figure.evaluate("e => e.scrollHeight <= e.clientHeight")
        frame = figure.locator("img").bounding_box()
        assert frame["width"] / frame["height"] == pytest.approx(4 / 3, 0.01)
        assert frame["x"] + frame["width"] <= width


def test_a_reload_asks_first_and_ends_the_lesson(visit, temporary):
    page = teach_page(visit)
    page.reload()  # There is nothing to lose yet.
    page.get_by_role("tab", name="Teach a word").click()
    type_toy(page, "zorp")
    says(page, "toy-message", "This is the zorp")
    decline_to_reload(page)

    press(page, "Teach")
    says(page, "teach-message", "Teaching the word zorp")
    decline_to_reload(page)
    expect(box(page, "teach-message")).not_to_have_value(box(page, "teach-message").input_value())
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.get_by_role("tab", name="Teach a word").click()
    press(page, "Teach")
    says(page, "teach-message", "Teaching the word mushroom")
    assert list(temporary.glob("*/agent_zorp")) == []
    press(page, "Stop")
    says(page, "teach-message", "^Stopped")


def test_two_words_are_learned_at_full_length(visit, tmp_path, temporary):
    page = teach_page(visit)
    press(page, "Teach")
    says(page, "teach-message", r"mushroom: [1-9]\d% left")
    says(page, "teach-message", r"It has been taught: mushroom\.")
    decline_to_reload(page)
    upload(page, CACTUS)
    says(page, "toy-message", "This is the cactus")
    press(page, "Teach")
    says(page, "teach-message", r"It has been taught: mushroom, cactus\.")

    with page.expect_download() as download:
        page.locator("#preset a").click()
    assert download.value.suggested_filename == "agent_mushroom_cactus.zip"
    zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    kept = Keepsakes.of_preset(tmp_path / "agent_mushroom_cactus")
    assert kept.words == [toy["name"] for toy in kept.objects] == ["mushroom", "cactus"]
    assert len(kept.captions) == 20

    lifted = [score(page, "cactus")]
    page.get_by_label("Type a toy").check()
    lifted.append(score(page, "mushroom"))
    expect(page.locator("#after img")).to_have_attribute("src", re.compile(r"\.gif$"))

    # Only an agent that was taught a word can be asked about it.
    page.get_by_role("tab", name="Run a program").click()
    page.get_by_label("Toyhouse", exact=True).check()
    says(page, "manual", "mushroom, cactus")
    for word in kept.words:
        write(page, f"if is_there[{word}]: go(ball)")
        says(page, "trace", rf'Line 1: .*{word}.*it said "(yes|no)"')

    page.get_by_role("tab", name="Teach a word").click()
    type_toy(page, "mushroom", "box")
    says(page, "toy-message", "taught 'mushroom' with a different toy")
    press(page, "Forget words")
    says(page, "toy-message", "This is the mushroom")
    expect(page.locator("#preset a")).to_have_count(0)

    (folder,) = temporary.glob("*/agent_mushroom_cactus")
    page.close()
    deadline = time.monotonic() + WAIT / 1000
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not folder.exists()
    assert min(lifted) >= 15, lifted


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


def write(page, program):
    page.locator("#program .cm-content").fill(program)
    press(page, "Run")


def test_programs(visit):
    page = visit("Run a program")
    film = page.locator("#film img")
    says(page, "manual", r"goto\(.*\nConditions: .*is_there")
    expect(page.locator("#program .cm-lineNumbers")).to_contain_text("6")
    press(page, "Run")
    says(page, "trace", r"^Completed[\s\S]*Line 6: goto\(1, 1\)")
    press(page, "Pause")
    page.wait_for_timeout(1000)
    press(page, "Next")
    page.wait_for_timeout(1000)
    paused = film.get_attribute("src")
    press(page, "Back")
    expect(film).not_to_have_attribute("src", paused)
    press(page, "Next")
    expect(film).to_have_attribute("src", paused)

    write(page, "mine(Wood)\nmine(Irn)")
    says(page, "trace", "[Ll]ine 2.*Iron")
    # The map is kept, so it cannot be chosen to suit the new program.
    write(page, "goto(1, 1)\nloop(99): mine(Iron)")
    says(page, "trace", r"^Not completed: line 2 failed[\s\S]*an earlier program")
    page.get_by_label("Toyhouse", exact=True).check()
    says(page, "manual", "put_on")
    expect(film).to_have_count(0)
    assert box(page, "trace").input_value() == ""
    press(page, "Run")
    says(page, "trace", r'^Completed[\s\S]*hand_me\(teddy\) done: it said "done"')


def test_it_answers_to_no_other_name(address):
    with pytest.raises(HTTPError, match="400"):
        urlopen(Request(address, headers={"Host": "elsewhere.test"}))
