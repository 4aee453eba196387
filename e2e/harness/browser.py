"""Headless Chromium, on the web console."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, HttpCredentials, Page, sync_playwright

# Chromium would otherwise call its maker's servers.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise RuntimeError("the console's tests need Chromium on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


@contextmanager
def console(browser: Browser, address: str, user: str, token: str) -> Iterator[Page]:
    """Fails at the end if a script has thrown, or the page has asked for anything that is not below its URL."""
    url = address if "://" in address else f"http://{address}/"
    credentials: HttpCredentials = {"username": user, "password": token}
    with browser.new_context(http_credentials=credentials, ignore_https_errors=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda sent: None if sent.url.startswith(url) else faults.append(sent.url))
        page.goto(url)
        yield page
        assert not faults, faults
