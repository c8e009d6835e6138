"""What the report adds to a run, how fast its page responds, and the time of a diagnosis."""

import argparse
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import yaml

from perf.timing import CHECKOUT, made_up_panel, run_command, timed

ACTIONS = {
    "sort": "document.querySelectorAll('.series thead button')[0].click()",
    "search": """const box = document.querySelector('[type=search]');
        box.value = 's12';
        box.dispatchEvent(new Event('input', { bubbles: true }))""",
    "open a series": "document.querySelectorAll('.series tbody button')[3].click()",
}


def report_cost(name: str, config: Path, limit: float, repeats: int, folder: Path) -> None:
    """Fits come from the cache, so that their spread does not drown the difference."""
    command = ["run", config, "--out", name]
    run_command(command, folder)
    pairs = [
        (
            run_command([*command, "--no-report"], folder).seconds,
            run_command(command, folder).seconds,
        )
        for _ in range(repeats)
    ]
    added = median(full - bare for bare, full in pairs)
    ratio = median(full / bare for bare, full in pairs)
    size = (folder / name / "report.html").stat().st_size / 1e6
    print(
        f"{name:10} the report adds {added:5.2f} s (limit {limit:g}), making a cached run "
        f"{ratio:.2f} times as long; {size:.2f} MB (limit 5)"
    )


def panel_config(series: int, folder: Path) -> Path:
    """Monthly series in twelve categories, and nine models that are quick to fit."""
    frame = made_up_panel(series, 60)
    frame["category"] = "c" + (frame["unique_id"].str[1:].astype(int) % 12).astype(str)
    frame.to_parquet(folder / "panel.parquet")
    quick = ["naive", "seasonal_naive", "drift", "mean", "ses"]
    logged = [{"name": f"log_{name}", "model": name, "transform": "log"} for name in quick[1:]]
    dataset = {"path": "panel.parquet", "attributes": ["category"]}
    config = {"datasets": [dataset], "models": [*quick, *logged]}
    (folder / "panel.yaml").write_text(yaml.safe_dump(config))
    return folder / "panel.yaml"


def page_response(report: Path) -> None:
    """The time to open the page, and from each action to the next frame on the screen."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None or find_spec("playwright") is None:
        print("page       not measured: it needs Chromium and the `test` extra")
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        seconds, _ = timed(lambda: page.goto(report.as_uri()))
        figures = [f"opens in {seconds:.2f} s"]
        for name, action in ACTIONS.items():
            milliseconds = page.evaluate(
                f"""async () => {{
                    const started = performance.now();
                    {action};
                    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
                    return performance.now() - started;
                }}"""
            )
            figures.append(f"{name} {milliseconds:.0f} ms")
    print(f"page       {'; '.join(figures)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=30_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        report_cost("quickstart", CHECKOUT / "configs/quickstart.yaml", 1, options.repeats, folder)
        report_cost("panel", panel_config(options.series, folder), 4, options.repeats, folder)
        page_response(folder / "panel" / "report.html")
        diagnose = ["diagnose", "air_passengers", "--transform", "log"]
        seconds = median(run_command(diagnose, folder).seconds for _ in range(options.repeats))
        print(f"diagnosis  {seconds:.2f} s (limit 6), with its default models and its page")


if __name__ == "__main__":
    main()
