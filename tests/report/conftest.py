import shutil
from dataclasses import dataclass, field
from typing import Any

import pytest

import bench

# Every visible piece of text, with its size as drawn and its contrast with what lies behind it.
TEXTS = """() => {
    const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => {
        for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (e) =>
        e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
    const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
    return [...document.body.querySelectorAll("*")]
        .filter((e) => hasText(e) && e.getBoundingClientRect().width)
        .map((e) => {
            const style = getComputedStyle(e), scale = e.getScreenCTM?.().a;
            const ratio = luminance([scale ? style.fill : style.color]) / luminance(behind(e));
            const size = parseFloat(style.fontSize) * (scale ?? 1);
            return { text: e.textContent, size, contrast: Math.max(ratio, 1 / ratio) };
        });
}"""


@dataclass
class Visit:
    page: Any
    requests: list[str] = field(default_factory=list)
    """Everything that the page asked for, other than itself."""
    errors: list[str] = field(default_factory=list)
    """Console errors and warnings, uncaught exceptions and dialogs."""

    def unfold(self):
        self.page.evaluate("document.querySelectorAll('details').forEach((d) => (d.open = true))")
        self.page.wait_for_function(
            "[...document.querySelectorAll('[data-chart]')].every((box) => box.firstChild)"
        )

    def assert_readable(self):
        """No text is small or faint, and the page does not scroll sideways."""
        self.unfold()
        texts = self.page.evaluate(TEXTS)
        assert len(texts) > 100
        assert [each for each in texts if each["size"] < 11 or each["contrast"] < 4.5] == []
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def visit(browser):
    """Opens an HTML file in headless Chromium, offline. Pages close with their test module."""
    contexts = []

    def open_file(path, width=1100, **options):
        url, viewport = path.resolve().as_uri(), {"width": width, "height": 900}
        contexts.append(browser.new_context(offline=True, viewport=viewport, **options))
        seen = Visit(contexts[-1].new_page())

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
    for context in contexts:
        context.close()


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    """Backtests frames, given by name. `keys` are dataset keys for each of them."""

    def make(
        frames, models=("naive", "seasonal_naive", "drift", "mean"), report=True, keys=(), **config
    ):
        datasets = [{"name": name, "frame": frame, **dict(keys)} for name, frame in frames.items()]
        config = {"datasets": datasets, "models": list(models), **config}
        out = tmp_path_factory.mktemp("report") / "run"
        return bench.run(config, out=out, jobs=1, cache=False, report=report, quiet=True)

    return make
