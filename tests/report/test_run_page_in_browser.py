import pytest

SCRIPT, MATH = "<script>alert(1)</script>", "$a_b$"


def broken(task):
    raise ValueError("<img src=x onerror=alert(2)>")


@pytest.fixture(scope="module")
def run(browser, make_run, make_panel):
    kinds = {SCRIPT: "naive", MATH: "drift", "_x": "mean", "long_" * 16: "seasonal_naive"}
    models = [broken, *({"name": name, "model": kind} for name, kind in kinds.items())]
    frames = {"</style>": make_panel([SCRIPT, MATH, "_x"]), "lone": make_panel([SCRIPT])}
    return make_run(frames, models, report=True, name="<b>run", levels=[80, 95], baseline="_x")


@pytest.fixture
def seen(run, visit):
    return visit(run.folder / "report.html")


def test_the_page_opens_with_no_request_and_no_console_error(seen):
    assert seen.page.locator("svg.figure").count() > 8
    assert (seen.requests, seen.errors) == ([], [])


def test_names_and_messages_show_as_text(seen):
    titles = " ".join(seen.page.locator("h4").all_inner_texts())
    assert f"series: {SCRIPT}" in titles and f"series: {MATH}" in titles
    assert {MATH, "_x"} <= set(seen.page.locator("svg text").all_text_contents())
    assert "<img src=x onerror=alert(2)>" in seen.page.inner_text("table.events")
    assert seen.page.title() == "<b>run"
    assert (seen.page.locator("script").count(), seen.page.locator("img").count()) == (1, 0)


@pytest.mark.parametrize("column", ["rmse", "skill"])
def test_a_click_sorts_by_value_a_second_reverses_and_the_unranked_stay_last(run, seen, column):
    board = run.table("leaderboard").query("dataset == 'lone'")
    table = seen.page.locator("table.leaderboard").last
    for ascending in (True, False):
        table.get_by_role("button", name=column).click()
        order = table.locator("tbody th").evaluate_all("all => all.map(th => th.dataset.value)")
        assert order == list(board.sort_values(column, ascending=ascending)["model"])
    assert seen.errors == []


def test_a_model_has_one_colour_in_tables_and_figures(seen):
    marks = seen.page.evaluate(
        """name => [...document.querySelectorAll('.mark')]
            .filter(mark => mark.nextSibling.textContent.trim() === name)
            .map(mark => getComputedStyle(mark).backgroundColor)""",
        MATH,
    )
    strokes = seen.page.locator("svg[aria-label$='by step ahead'] path").evaluate_all(
        "all => all.map(path => getComputedStyle(path).stroke)"
    )
    assert len(marks) > 10 and len(set(marks)) == 1 and marks[0] in strokes


def test_no_id_repeats_and_nothing_spills_over_the_side(seen):
    ids = seen.page.locator("[id]").evaluate_all("all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))
    spilling = seen.page.locator("html, .scroll").evaluate_all(
        "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText.slice(0, 80))"
    )
    assert spilling == []


def test_with_many_datasets_charts_are_folded_until_printing(make_run, make_panel, visit):
    split = {"horizon": 1, "origins": 1}
    run = make_run({name: make_panel("a") for name in "vwxyz"}, ["naive"], report=True, split=split)
    page = visit(run.folder / "report.html").page
    assert page.locator("table.leaderboard:visible").count() == 6
    assert page.locator("details:not([open])").count() == 5
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details[open] table.bars:visible").count() == 5
