"""The built book and the reports, opened as files in a Chromium that has no network."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from boostlib.resources import resource

BOOK = resource("build/book")

expect.set_options(timeout=30_000)  # a busy machine is no fault of the book's


@pytest.fixture(scope="session")
def tab():
    """One for all the tests, since each new tab costs a process."""
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not chromium:
        pytest.exit("Install Chromium, or name it: make browser CHROMIUM=path", returncode=2)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(offline=True)


@pytest.fixture
def visit(tab):
    """Open a page of the book, or a path. The test fails if a script does, or if the page asks for what it lacks."""
    faults = []

    def note_error(error):
        faults.append(error.message)

    def note_failure(request):
        if "ERR_ABORTED" not in request.failure:  # as when a link is followed early
            faults.append(request.url)

    def open_page(address, width=1280, scheme="light", media="screen"):
        is_file = isinstance(address, Path)
        if not (is_file or (BOOK / "index.html").exists()):
            pytest.exit("Build the book first: make book", returncode=2)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme, media=media)
        tab.goto(address.as_uri() if is_file else f"{BOOK.as_uri()}/{address}")
        return tab

    tab.on("pageerror", note_error)
    tab.on("requestfailed", note_failure)
    yield open_page
    tab.goto("about:blank")
    tab.remove_listener("pageerror", note_error)
    tab.remove_listener("requestfailed", note_failure)
    assert faults == []
