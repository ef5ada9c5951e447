"""Numbers keep the digits that matter."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabtrial.evaluation.intervals import Estimate
from tabtrial.notation import PValue, interval, number, percent, probability


@pytest.mark.parametrize(
    ("numbers", "spec", "text"),
    [
        ((0.83, 0.78, 0.88), "", "0.830 (0.780 to 0.880)"),
        ((1.00071, 1.00032, 1.00113), "", "1.0007 (1.0003 to 1.0011)"),
        ((1.05, 1.001, 1.1), "", "1.05 (1.001 to 1.10)"),
        ((1.0001, 0.9, 1.1), "", "1.00 (0.900 to 1.10)"),
        ((0.9997, 0.98, 1.0), "", "0.9997 (0.980 to 1.000)"),
        ((2.5e-9, 2.1e-9, 2.9e-9), "", "2.50e-09 (2.10e-09 to 2.90e-09)"),
        ((999.7, 900, 1100), "", "1,000 (900 to 1,100)"),
        ((1234567.25, 1234567.21, 1234567.29), "", "1,234,567.25 (1,234,567.21 to 1,234,567.29)"),
        ((0.5, math.nan, math.nan), "", "0.500 (no interval)"),
        ((math.nan, math.nan, math.nan), "%", "not defined"),
        ((0.65, 0.55, 0.74), "%", "65% (55% to 74%)"),
        ((0.902, 0.897, 0.906), "%", "90.2% (89.7% to 90.6%)"),
        ((0.996, 0.95, 1.0), "%", "99.6% (95% to 100%)"),
    ],
)
def test_estimates(numbers, spec, text):
    assert format(Estimate(*numbers), spec) == text


def test_single_numbers():
    assert [number(each) for each in (1.0004, 1.0, -0.0, 123456.7, 3e15)] == ["1.0004", "1", "0", "123,457", "3e+15"]
    assert [percent(each) for each in (0, 0.00014, 0.5, 0.9999, 1)] == ["0%", "0.014%", "50%", "99.99%", "100%"]
    assert [probability(each) for each in (0.1, 1 / 6, 0.99987, 1.23e-4)] == ["0.1", "0.167", "0.99987", "0.000123"]
    p_values = (1e-40, 0.00072, 0.04996, 0.05, 0.3, 1.0)
    assert [format(PValue(each)) for each in p_values] == ["<0.0001", "0.00072", "0.04996", "0.050", "0.30", "1.0"]


@given(st.floats(-1, 1), st.integers(-30, 30), st.floats(1e-9, 10))
def test_the_written_ends_are_apart_and_near_the_true_ones(mantissa, exponent, relative_width):
    value = mantissa * 10.0**exponent
    radius = relative_width * 10.0**exponent
    written = [float(text.replace(",", "")) for text in interval(value, value - radius, value + radius)]
    assert written[0] == pytest.approx(value, rel=0, abs=radius / 3)
    assert written[1] < written[0] < written[2]
