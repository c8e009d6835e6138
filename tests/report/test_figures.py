import re
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from bench.report.formats import duration, levels_text, numbers, shorten, tick_labels
from bench.report.html.rows import extent
from bench.report.palette import model_styles
from bench.report.plot.figures import house_style, inline_svg, new_figure, time_axis


def titled(title):
    with house_style():
        figure, (axes,) = new_figure()
        axes.plot([1, 2, 3], "o-")
        axes.set_title(title)
        return inline_svg(figure, title)


@pytest.mark.parametrize("title", ["$a_b$", "<script>alert(1)</script>", "東京 मुंबई", 'x="1.2345"'])
def test_any_title_is_kept_as_text_without_a_warning(title):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        svg = ElementTree.fromstring(str(titled(title)).replace("xlink:", ""))
    assert title in [text.text for text in svg.iter("text")]
    assert svg.get("aria-label") == title


def test_two_figures_share_no_id_and_refer_only_to_their_own():
    one, other = titled("one"), titled("other")
    ids = set(re.findall(r' id="([^"]+)"', one))
    assert ids == set(re.findall(r'(?:href="|url\()#([^")]+)', one)) != set()
    assert not ids & set(re.findall(r' id="([^"]+)"', other))


def test_the_users_settings_neither_apply_nor_change():
    plain = titled("same")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert titled("same") == plain
        assert dict.items(matplotlib.rcParams) == dict.items(before)


@pytest.mark.parametrize("days", np.geomspace(2e-4, 2e5, 24).tolist() + [59])
def test_dates_over_any_span_get_labels_that_do_not_touch(days):
    with house_style(), warnings.catch_warnings():
        warnings.simplefilter("error")
        figure, (axes,) = new_figure(304)
        axes.set_xlim(19_000.3, 19_000.3 + days)
        time_axis(axes, dated=True, max_ticks=2)
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert boxes and all(one.x1 < other.x0 for one, other in zip(boxes, boxes[1:], strict=False))


def test_importing_the_pages_does_not_load_pyplot():
    code = "import sys, bench.report.html.page; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_thirty_models_have_thirty_colours_and_shades_of_one_differ_in_marker():
    found = list(model_styles([f"model {index}" for index in range(30)]).values())
    assert len({look.colour for look in found}) == 30
    assert len({look.marker for look in found[::9]}) == 4


@pytest.mark.parametrize(
    ("ticks", "labels"),
    [
        ([0, 0.5, 1], ["0", "0.5", "1.0"]),
        ([-20_000, 0, 20_000], ["-20k", "0", "20k"]),
        ([2e6, 2.5e6], ["2.0M", "2.5M"]),
        ([1e9, 1e9 + 50], ["1,000,000,000", "1,000,000,050"]),
        ([1e-11, 1.5e-11], ["1e-11", "1.5e-11"]),
    ],
)
def test_ticks_of_any_size_are_labelled_exactly(ticks, labels):
    assert tick_labels(ticks) == labels


def test_a_column_shares_its_decimals_unless_a_value_would_be_lost():
    values = [0.575, 2.1534, 12.5, 1e-7, 3e20, np.nan]
    assert numbers(values) == ["0.575", "2.153", "12.500", "1.000e-07", "3.000e+20", "–"]


def test_phrases_read_as_written_by_hand():
    assert [duration(seconds) for seconds in (2.5, 0.012, 3e-5)] == ["2.5 s", "12 ms", "30 µs"]
    assert levels_text([50, 80, 97.5]) == "50%, 80% and 97.5%"
    assert shorten("arima(order=[2,1,0])", 15) == "arima(o…2,1,0])"


def test_one_wild_value_runs_off_the_scale_and_leaves_the_others_readable():
    scale = extent([1, 2, 4, 1e9])
    assert [scale.span("bar", 0, value)[0].width for value in (1, 2, 4)] == [15.6, 31.2, 62.5]
    assert scale.span("bar", 0, 1e9)[0].kind == "bar cut"
