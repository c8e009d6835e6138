import re

import numpy as np
import pandas as pd
import pytest

import bench

HOSTILE = ["<script>alert(1)</script>", "$a_b$ `x` {{ 7 * 7 }}"]
STEPS = ["examine", "transform", "decompose", "identify", "estimate", "check", "forecast"]


def page_of(folder, source, **keys):
    return bench.diagnose(source, out=folder, quiet=True, **keys).folder / "diagnosis.html"


@pytest.fixture(scope="module")
def airline(tmp_path_factory):
    return page_of(tmp_path_factory.mktemp("airline"), "air_passengers", transform="log")


def test_the_page_shows_every_figure_offline_and_without_errors(airline, visit):
    seen = visit(airline)
    figures = [seen.page.locator(f"#{step} .frame").count() for step in STEPS]
    assert figures == [3, 2, 9, 5, 4, 4, 1]
    text = seen.page.inner_text("main")
    for figure in ("-0.4018", "0.0896", "-6.4215", "-5.1993", "10.646", "0.036716", "24 (22 df)"):
        assert figure in text
    assert seen.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (seen.requests, seen.errors) == ([], [])


def test_the_page_reads_on_a_dark_phone(airline, visit):
    visit(airline, width=390, color_scheme="dark").assert_readable()


def test_clicking_a_heading_sorts_the_training_errors(airline, visit):
    table = visit(airline).page.locator("table.sortable")
    table.get_by_role("button", name="ACF1").click()
    shown = [abs(float(text)) for text in table.locator("td:last-child").all_inner_texts()]
    assert shown == sorted(shown) and shown[0] < shown[-1]


def test_hostile_names_show_as_text_on_the_page_and_in_a_notebook(tmp_path, visit, make_panel):
    series, regressor = HOSTILE
    frame = make_panel((series,)).assign(**{regressor: np.random.default_rng(0).normal(size=60)})
    found = bench.diagnose(frame, out=tmp_path, regressors=[regressor], models="0,1,1")
    (tmp_path / "cell.html").write_text(found._repr_html_(), encoding="utf-8")
    page, cell = visit(tmp_path / "diagnosis.html"), visit(tmp_path / "cell.html")
    for shown in (page.page, cell.page.frames[1]):
        assert series in shown.inner_text("h1")
        assert regressor in shown.locator(".fit th").all_inner_texts()
    assert (page.requests, page.errors, cell.errors) == ([], [], [])


def test_a_series_of_a_panel_gets_no_note_on_the_gaps_of_others(tmp_path, make_panel):
    frame = make_panel(("whole", "gappy"))
    frame.loc[[70, 71], "y"] = np.nan
    found = bench.diagnose(frame.drop(index=90), "whole", out=tmp_path, models="naive", quiet=True)
    assert (found["missing"], found["notes"]) == (0, [])


def test_keys_in_messages_are_set_as_code(tmp_path):
    values = [f"1,{hundreds}00" for hundreds in range(1, 10)]
    pd.DataFrame({"sales": [*values, "950"]}).to_csv(tmp_path / "a.csv", index=False)
    page = page_of(tmp_path, tmp_path / "a.csv", models="naive").read_text(encoding="utf-8")
    assert "<code>decimal</code>" in page and "`" not in page[: page.index("</main>")]


@pytest.mark.parametrize("values", [[5.0], [7.3] * 40])
def test_each_step_of_a_bare_series_has_a_figure_or_a_reason(tmp_path, visit, values):
    seen = visit(page_of(tmp_path, values, season=12))
    for step in STEPS:
        assert seen.page.locator(f"#{step} svg, #{step} .skipped").count()
    assert "nan" not in seen.page.inner_text("main").split()
    assert seen.errors == []


def test_every_season_is_plotted_and_decomposed(tmp_path, visit):
    hours = pd.date_range("2024-01-01", periods=168 * 6, freq="h")
    y = 100 + 10 * np.sin(hours.hour * np.pi / 12) - 20 * (hours.dayofweek == 6)
    y = pd.Series(y + np.random.default_rng(0).normal(size=len(y)), hours)
    found = bench.diagnose(y, out=tmp_path, season=[24, 168], models="naive", quiet=True)
    both = found["decompositions"]["mstl"]
    assert found["seasons"] == both["seasons"] == [24, 168]
    assert min(both["seasonal_strengths"]) > 0.9
    assert re.search(r"season of 168, .* lowest at Sun 1[789]:00", " ".join(found.summary.split()))
    seen = visit(tmp_path / "diagnosis.html")
    assert seen.page.locator("#examine .frame").count() == 5
    assert seen.page.get_by_role("img", name="Season of 168").count() == 1
    assert seen.errors == []


def test_45_000_hours_make_a_small_page(tmp_path):
    hours = pd.date_range("2015-01-01", periods=45_000, freq="h")
    y = 100 + 10 * np.sin(hours.hour * np.pi / 12) + np.random.default_rng(0).normal(size=45_000)
    page = page_of(tmp_path, pd.Series(y, hours), models="airline")
    assert page.stat().st_size < 700_000
