"""Numbers as a person reads them."""

import numpy as np
import pytest

from regcli.tables.words import listed, number, plus_minus


@pytest.mark.parametrize(
    ("value", "se", "text"),
    [
        (0.0159, 0.00011, "0.01590 ± 0.00011"),
        (0.01009097, 1.9e-7, "0.01009 ± 0.00001"),
        (1.6e6, 796097, "1.6e6 ± 0.8e6"),
        (-0.004, 0.3, "0.0 ± 0.3"),
        (123456, 2100, "123500 ± 2100"),
        (-3.21e-7, 4e-9, "−3.21e−7 ± 0.04e−7"),
        (0.25, 0, "0.25"),
    ],
)
def test_a_value_and_its_error_share_one_notation(value, se, text):
    assert plus_minus(value, se) == text


def test_the_printed_error_covers_the_rounding_and_there_are_at_most_four_digits():
    rng = np.random.default_rng(0)
    for value, share in 10 ** rng.uniform([-12, -5.9], [12, 1], (2000, 2)):
        texts = plus_minus(value, share * value).replace("−", "-").split(" ± ")
        printed, error = map(float, texts)
        assert abs(printed - value) <= 0.501 * error
        assert error >= share * value / 1.5  # at worst, 1.49 units of the last place round to 1
        assert len(texts[0].partition("e")[0].replace(".", "").strip("0")) <= 4


def test_counts_are_exact_and_other_numbers_are_rounded():
    values = [0.43912, 1173.4, 796097.3, 12345, 8.9e7]
    assert list(map(number, values)) == ["0.439", "1173", "796100", "12345", "8.9e7"]


def test_a_long_list_ends_in_a_count():
    assert [listed("a"), listed("abc"), listed("abcdef", 3)] == ["a", "a, b and c", "a, b and 4 more"]
