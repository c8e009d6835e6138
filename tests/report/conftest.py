import shutil
from dataclasses import dataclass, field
from typing import Any

import pytest

import bench


@dataclass
class Visit:
    page: Any
    requests: list[str] = field(default_factory=list)
    """Everything that the page asked for, other than itself."""
    errors: list[str] = field(default_factory=list)
    """Console errors and warnings, uncaught exceptions and dialogs."""


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an HTML file in headless Chromium, offline."""
    context = browser.new_context(offline=True, viewport={"width": 1100, "height": 900})

    def open_file(path):
        url = path.resolve().as_uri()
        seen = Visit(context.new_page())

        def on_request(request):
            if request.url != url:
                seen.requests.append(request.url)

        def on_console(message):
            if message.type in ("error", "warning"):
                seen.errors.append(message.text)

        def on_dialog(dialog):
            seen.errors.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        seen.page.on("request", on_request)
        seen.page.on("console", on_console)
        seen.page.on("dialog", on_dialog)
        seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
        seen.page.goto(url)
        return seen

    yield open_file
    context.close()


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    """Backtests frames, given by name, and returns the stored run."""

    def make(frames, models=("naive", "seasonal_naive", "drift", "mean"), report=False, **config):
        datasets = [{"name": name, "frame": frame} for name, frame in frames.items()]
        config = {"datasets": datasets, "models": list(models), **config}
        out = tmp_path_factory.mktemp("report") / "run"
        return bench.run(config, out=out, jobs=1, cache=False, report=report, quiet=True).stored

    return make
