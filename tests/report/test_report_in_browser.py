"""What a reader sees and can do, against figures worked out afresh from forecasts.parquet."""

import re

import numpy as np
import pandas as pd
import pytest

SCRIPT, IMAGE = "</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>"
MATH = "$a_b$ '\"<!--"
SPLIT = {"horizon": 6, "origins": 3, "step": 6}


def broken(task):
    raise ValueError(IMAGE)


def patchy(task):
    """The mean of the last two years, but for one failure on the largest series."""
    if len(task.y) == 42 and task.y.mean() > 1e5:
        raise ValueError("too large")
    return np.full(task.horizon, task.y[-24:].mean())


@pytest.fixture(scope="module")
def frame(make_panel):
    names = [SCRIPT, *(f"item {number}" for number in range(1, 70))]
    frame = make_panel(names).rename(columns={"unique_id": "Product", "y": "Units"})
    number = frame["Product"].map(names.index)
    frame["Units"] *= np.where(number == 14, 1e4, 1 + number)
    frame["Range"] = np.where(number % 3, "plain", IMAGE)
    frame["Plan"] = frame["Units"] * np.random.default_rng(0).normal(1.3, 0.1, len(frame))
    return frame


@pytest.fixture(scope="module")
def run(browser, make_run, frame):
    models = [
        "seasonal_naive",
        {"name": MATH, "model": "drift"},
        {"name": "long_" * 12, "model": "naive"},
        {"name": "plan", "model": "imported", "params": {"column": "Plan"}},
        patchy,
        broken,
    ]
    keys = {"id": "Product", "value": "Units", "time": "ds", "attributes": ["Range"]}
    config = {"levels": [80], "split": SPLIT, "metrics": ["mae", "mape"], "baseline": MATH}
    return make_run({"</style>": frame}, models, keys=keys, name="<b>run", **config)


@pytest.fixture(scope="module")
def points(run):
    points = pd.read_parquet(run.folder / "forecasts.parquet")
    error = points["forecast"] - points["y"]
    return points.assign(error=error, size=error.abs(), day=points["ds"].dt.strftime("%Y-%m-%d"))


@pytest.fixture(scope="module")
def opened(run, visit):
    return visit(run.folder / "report.html")


@pytest.fixture
def page(opened):
    yield opened.page
    assert (opened.requests, opened.errors) == ([], [])
    opened.page.goto(opened.page.url.partition("#")[0])


def table_of(locator):
    """A table's text, indexed by the heading cell of each row."""
    header, *rows = locator.locator("tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )
    table = pd.DataFrame(rows, columns=header)
    names = table.pop("model" if "model" in header else header[0])
    return table.set_axis(names.str.removesuffix(" baseline"))


def numbers(texts):
    return [float(re.sub("[,%]", "", text)) for text in texts]


def hovered(section, share):
    """The time and the values that show with the pointer this far across a section's chart."""
    frame = section.locator(".frame")
    frame.hover(position={"x": share * frame.bounding_box()["width"], "y": 100})
    rows = section.locator(".tooltip div").evaluate_all(
        "rows => rows.map(row => [...row.children].map(part => part.textContent))"
    )
    values = {label.partition(", from")[0]: numbers(text.split(" to ")) for label, text in rows}
    return section.locator(".tooltip strong").inner_text(), values


def drawn_values(section, label):
    """The values of a model's lines, read off the picture by the y axis' own ticks."""
    ticks = section.locator("text[text-anchor=end]").evaluate_all(
        "all => all.map(tick => [tick.previousSibling.getBBox().y, tick.textContent])"
    )
    values = [
        float(text.replace(",", "").replace("K", "e3").replace("M", "e6")) for _, text in ticks
    ]
    slope, intercept = np.polyfit([y for y, _ in ticks], values, 1)
    paths = section.locator("path.line").evaluate_all(
        "(all, label) => all.filter(p => p.dataset.label === label).map(p => p.getAttribute('d'))",
        label,
    )
    vertices = sorted(map(numbers, re.findall(r"([\d.-]+),([\d.-]+)", "".join(paths))))
    return [intercept + slope * y for _, y in vertices], abs(slope)


def test_the_table_opens_on_the_series_that_cost_most(run, page, points):
    leader, shown = run.leaderboard["model"][0], table_of(page.locator(".series table"))
    mae = points.pivot_table("size", "unique_id", "model")
    own = points[points["model"] == leader].groupby("unique_id")[["size", "error", "y"]].sum()
    own = own.assign(share=100 * own["size"] / own["size"].sum()).nlargest(len(shown), "size")
    assert list(shown.index) == list(own.index) and shown.index[0] == "item 14"
    assert numbers(shown["Units volume"]) == pytest.approx(own["y"].tolist(), rel=1e-3)
    assert numbers(shown["share of error"]) == pytest.approx(own["share"].tolist(), abs=0.06)
    assert numbers(shown["bias"]) == pytest.approx(list(100 * own["error"] / own["y"]), abs=0.06)
    for model in (leader, MATH):
        expected = mae.loc[shown.index, model].tolist()
        assert numbers(shown[f"{model} mae"]) == pytest.approx(expected, rel=2e-3)
    assert list(shown["best model"][1:]) == list(mae.loc[shown.index[1:]].idxmin(axis=1))
    assert page.locator(".viewer h4").first.inner_text() == "Product: item 14"


def test_a_series_found_by_search_is_drawn_with_its_stored_forecasts(page, points):
    section = page.locator(".backtests").first
    section.get_by_role("searchbox").fill("ITEM 3")
    assert section.locator("h4").inner_text() == "Product: item 3"
    assert "item 30" in table_of(section.locator("table")).index
    section.get_by_role("checkbox", name=MATH).check()
    section.get_by_label("Intervals of").select_option(label=MATH)
    own = points[(points["unique_id"] == "item 3") & (points["model"] == MATH)].set_index("day")

    values, pixel = drawn_values(section, MATH)
    assert values == pytest.approx(own["forecast"].tolist(), abs=pixel)
    for share in (0.55, 0.99):
        day, shown = hovered(section, share)
        expected = own.loc[day, ["y", "forecast", "lo_80", "hi_80"]].tolist()
        assert [*shown["actual"], *shown[MATH], *shown["80% interval"]] == pytest.approx(
            expected, rel=1e-4
        )


def test_a_series_found_by_sorting_and_filtering_opens_on_a_click(page, frame, points):
    section = page.locator(".backtests").first
    section.get_by_label("Range").select_option(label=IMAGE)
    for _ in range(2):
        section.get_by_role("button", name="Units volume").click()
    own = points[points["model"] == "seasonal_naive"].set_index(["unique_id", "day"])
    in_range = frame.loc[frame["Range"] == IMAGE, "Product"].unique()
    expected = own["y"].groupby("unique_id").sum()[in_range].sort_values().index
    assert list(table_of(section.locator("table")).index) == list(expected)
    assert section.locator("output").inner_text().startswith("24 series")

    section.get_by_role("button", name=expected[2], exact=True).click()
    section.get_by_role("checkbox", name="seasonal_naive").check()
    day, shown = hovered(section, 0.8)
    assert shown["seasonal_naive"] == pytest.approx([own["forecast"][expected[2], day]], rel=1e-4)


def test_the_scored_span_fills_the_chart_and_one_origin_or_all_history_can_be_chosen(page, points):
    section = page.locator(".backtests").first
    cutoffs = sorted(points["cutoff"].dt.strftime("%Y-%m-%d").unique())
    assert hovered(section, 0.5)[0] > cutoffs[0]
    section.get_by_label("Origins").select_option(cutoffs[0])
    assert hovered(section, 0.995)[0] == cutoffs[1]
    section.get_by_role("checkbox", name="patchy").check()
    assert "patchy has no forecast" in section.locator("[data-part=note]").inner_text()
    section.get_by_label("Whole history").check()
    assert len(drawn_values(section, "actual")[0]) == 60


def test_the_total_adds_up_every_series(page, points):
    section = page.locator(".backtests").last
    section.get_by_role("checkbox", name=MATH).check()
    day, shown = hovered(section, 0.7)
    total = points[(points["model"] == MATH) & (points["day"] == day)][["y", "forecast"]].sum()
    assert [*shown["actual"], *shown[MATH]] == pytest.approx(total.tolist(), rel=1e-4)


def test_bias_groups_and_the_gain_over_an_imported_forecast(page, frame, points):
    points = points[points["model"] != "patchy"]
    sums = points.groupby("model")[["error", "y", "size"]].sum()
    board = table_of(page.locator("table.leaderboard")).loc[sums.index]
    assert numbers(board["bias"]) == pytest.approx(list(100 * sums["error"] / sums["y"]), abs=0.06)
    assert board["bias"]["plan"].startswith("+") and board["mape"].str.endswith("%").all()

    ranges = points["unique_id"].map(frame.groupby("Product")["Range"].first())
    groups = table_of(page.locator("details:has-text('By Range') table")).loc[sums.index]
    expected = points[ranges == IMAGE].groupby("model")["size"].mean()
    assert numbers(groups[f"{IMAGE} (24)"]) == pytest.approx(expected.tolist(), rel=2e-3)
    assert page.locator("summary", has_text="By ABC class").count() == 1

    gains = table_of(page.locator("section:has-text('adds over plan') table"))
    expected = 100 * (1 - sums["size"].drop("plan") / sums["size"]["plan"])
    assert numbers(gains["error saved"][expected.index]) == pytest.approx(list(expected), abs=0.06)


def test_a_fallback_stands_beside_the_verdict_with_its_date(run, page):
    (cutoff,) = run.failures.query("model == 'patchy'")["cutoff"]
    verdict, caveats = (page.locator(name).bounding_box() for name in (".verdict", ".caveats"))
    assert verdict["y"] == caveats["y"]
    assert re.search(f"patchy .*{cutoff}", page.inner_text(".caveats"))


def test_the_first_click_on_a_heading_puts_the_best_first(run, page):
    board, table = run.leaderboard.dropna(subset="rank"), page.locator("table.leaderboard")
    losses = {
        "mape": board["mape"],
        "skill": -board["skill"],
        "coverage_80": (board["coverage_80"] - 80).abs(),
    }
    for column, loss in losses.items():
        table.get_by_role("button", name=column).click()
        expected = board["model"][loss.dropna().sort_values().index]
        assert list(table_of(table).index[: len(expected)]) == list(expected)


def test_hostile_names_stay_text(page):
    page.get_by_role("searchbox").fill("alert(1)")
    assert page.locator(".viewer h4").first.inner_text() == f"Product: {SCRIPT}"
    assert IMAGE in page.inner_text(".unranked") and IMAGE in page.inner_text(".messages")
    assert (page.title(), page.inner_text("h2")) == ("<b>run", "</style>")
    assert (page.locator("script:not([type])").count(), page.locator("img").count()) == (1, 0)


def test_each_term_links_to_its_meaning(page):
    links = page.locator("a.term, a.help").evaluate_all(
        "all => all.map(a => [a.title, document.querySelector(a.hash + ' dd').textContent])"
    )
    assert len(links) > 20 and all(title == meaning for title, meaning in links)
    page.locator(".series").get_by_role("link", name="Meaning of bias").click()
    assert "too high" in page.inner_text(":target")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_on_a_phone_all_text_reads_and_names_stay_in_view(run, visit, scheme):
    seen = visit(run.folder / "report.html", width=390, color_scheme=scheme)
    seen.assert_readable()
    edges = seen.page.locator(".scroll").evaluate_all(
        """all => all.map(box => {
            box.scrollLeft = box.scrollWidth;
            const { left, right } = box.querySelector("tbody .name").getBoundingClientRect();
            return [left, right];
        })"""
    )
    assert len(edges) > 5 and all(left >= 0 and right < 250 for left, right in edges)
    assert seen.errors == []


def test_paper_has_everything_unfolded_and_twenty_series(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print", color_scheme="dark")
    assert page.locator("details:not([open])").count() == 0
    assert page.locator(".frame:visible").count() == 3
    assert page.locator(".series tbody tr:visible").count() == 20
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    page.emulate_media(media="screen", color_scheme="light")


def test_without_scripts_the_verdict_and_the_leaderboard_read(run, visit):
    page = visit(run.folder / "report.html", java_script_enabled=False).page
    assert run.stored.manifest["findings"]["</style>"]["verdict"][0] in page.inner_text(".verdict")
    assert page.locator(".leaderboard tbody tr:visible").count() == 5
    assert page.locator("input:visible, select:visible").count() == 0


def test_a_large_panel_holds_its_costliest_series_and_a_sample(make_run, visit, monkeypatch):
    monkeypatch.setattr("bench.report.html.page.MAX_BYTES", limit := 200_000)
    rng, count = np.random.default_rng(0), 3000
    sizes = rng.lognormal(0, 1, (count, 1))
    frame = pd.DataFrame(
        {
            "unique_id": np.repeat([f"s{number}" for number in range(count)], 20),
            "ds": np.tile(np.arange(20), count),
            "y": (sizes * rng.normal(50, 5, (count, 20))).ravel(),
        }
    )
    run = make_run({"d": frame}, ["mean", "naive"], split={"horizon": 4, "origins": 2})
    assert (run.folder / "report.html").stat().st_size < limit
    page = visit(run.folder / "report.html").page
    pattern = r"lists ([\d,]+) of the 3,000 series and draws (\d+): those that cost most"
    listed, drawn = numbers(re.search(pattern, page.inner_text("main")).groups())
    costs = run.scores.query("model == 'mean'").set_index("series")["mae"].sort_values()
    assert count > listed > drawn > 50
    assert list(table_of(page.locator(".series table")).index[:20]) == list(costs.index[:-21:-1])

    page.get_by_role("button", name="share of error").click()
    assert table_of(page.locator(".series table")).index[0] in costs.index[:50]
    page.get_by_role("searchbox").fill(costs.index[-int(listed) // 2])
    assert page.locator("[data-part=absent]").first.is_visible()
