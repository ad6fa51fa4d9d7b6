import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="session")
def program():
    """The first of these names on the PATH. Only outside CI may a test be skipped for lack of one."""

    def find(*names):
        if not (path := next(filter(None, map(shutil.which, names)), None)):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {names[0]} on the PATH")
        return path

    return find


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
