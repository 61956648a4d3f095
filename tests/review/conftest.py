"""Opens the page in a real browser. These tests are skipped where there is none."""

import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from mmhen.workflows.review import review

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    if not path:
        pytest.skip("needs Chromium")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as launched:
        yield launched


@pytest.fixture
def serve():
    """`serve(folder)` starts the folder's server in this process, until the test ends."""
    with ExitStack() as stack:
        yield lambda folder, port=0: stack.enter_context(review(folder, port=port, browser=False, wait=False))


class Tab:
    """A Playwright page, with a few helpers. It passes on everything else."""

    def __init__(self, page, server):
        self.page = page
        self.server = server

    def __getattr__(self, name):
        return getattr(self.page, name)

    def on_screen(self, x, y):
        """Where a point of the picture in the viewer is."""
        canvas = self.page.locator(".viewer:not(.loading) > canvas[data-view]:visible")
        scale, left, top = json.loads(canvas.get_attribute("data-view"))
        box = canvas.bounding_box()
        return box["x"] + left + x * scale, box["y"] + top + y * scale

    def click_at(self, x, y):
        self.page.mouse.click(*self.on_screen(x, y))

    def drag(self, start, end, button="left"):
        start, end = self.on_screen(*start), self.on_screen(*end)
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up(button=button)

    def wait_until_saved(self):
        self.page.locator("#saved[data-state=saved]").wait_for()


@pytest.fixture
def open_page(browser, serve):
    """`open_page(folder_or_server, "zones")` gives a `Tab`. The tabs of one test share the browser's storage.

    The test fails on a fault in a script, or on anything that the security policy has blocked.
    """
    context = browser.new_context(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
    context.set_default_timeout(60_000)
    faults = []
    context.on("weberror", lambda fault: fault.error.name == "Error" or faults.append(fault.error.stack))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))

    def open_tab(source, view=""):
        server = source if hasattr(source, "url") else serve(source)
        page = context.new_page()
        page.goto(f"{server.url}#{view}")
        return Tab(page, server)

    yield open_tab
    context.close()
    assert faults == []


@pytest.fixture
def analysis(tmp_path):
    """A small analysis of one recording, "cage", whose video is at hand."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", stored := tmp_path / "stored")
    summary = stored / "analysis/analysis.json"
    summary.write_text(summary.read_text("utf-8").replace("/tmp/example", stored.as_posix()), "utf-8")
    return stored / "analysis"
