"""Fixtures that open a page. Any error in it, or any request beyond its own file, fails the test."""

from pathlib import Path

import pytest

from tests.reports.chromium import EXECUTABLE, headless_chromium

SERVED = "https://pages.test/report.html"  # answered within the browser


@pytest.fixture(scope="module")
def tab():
    pytest.importorskip("playwright")
    if EXECUTABLE is None:
        pytest.skip("Chromium is not on PATH")
    with headless_chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def visit(tab):
    troubles, addresses = [], set()
    listeners = {
        "pageerror": lambda error: troubles.append(error),
        "console": lambda message: troubles.append(message.text),
        "request": lambda request: request.url in addresses or troubles.append(request.url),
    }

    def go(path, view="", *, served=False, width=1280):
        address = SERVED if served else Path(path).resolve().as_uri()
        addresses.add(address)
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 720})
        if served:
            tab.route(SERVED, lambda route: route.fulfill(path=path))
        tab.goto(address + view)
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield go
    tab.unroute(SERVED)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not troubles


@pytest.fixture
def opened(visit, cli):
    def open_report(*arguments, view="#tab=ops"):
        assert cli("report", *arguments).status == 0
        return visit("report.html", view)

    return open_report


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def cell(page, key):
    return page.locator(f"td[data-key='{key}']")
