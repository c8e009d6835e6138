import warnings

import numpy as np
import pytest

from bench.report.charts import json_numbers
from bench.report.formats import duration, levels_text, numbers, shorten
from bench.report.palette import model_styles
from bench.report.plot.figures import StyledFigure, add_panels, house_style, tick_labels, time_axis


@pytest.mark.parametrize("days", np.geomspace(2e-4, 2e5, 12).tolist() + [59])
def test_dates_over_any_span_get_labels_that_do_not_touch(days):
    with house_style(), warnings.catch_warnings():
        warnings.simplefilter("error")
        (axes,) = add_panels(StyledFigure(200), 1, 1, (10, 670, 28, 62), (0, 0), 1)
        axes.set_xlim(19_000.3, 19_000.3 + days)
        time_axis(axes, dated=True, max_ticks=2)
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert boxes and all(one.x1 < other.x0 for one, other in zip(boxes, boxes[1:], strict=False))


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


@pytest.mark.parametrize(
    ("values", "embedded"),
    [
        ([123.456789, 200.0, 700.0, np.nan, np.inf], [123.46, 200, 700, None, None]),
        ([1e9 + 0.123456, 1e9 + 20], [1000000000.123, 1e9 + 20]),
        ([0.123456, 0.2, 1e6], [0.12346, 0.2, 1e6]),
        ([1.234567e-11, 5e-11, 1e300], [1.2346e-11, 5e-11, 1e300]),
    ],
)
def test_embedded_numbers_keep_five_digits_of_the_usual_value_and_of_the_range(values, embedded):
    assert json_numbers(values) == embedded
