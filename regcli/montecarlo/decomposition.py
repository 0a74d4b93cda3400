"""Bias² and variance from drawn fits.

For two independent fits g and h to one target f,

    bias² = E[(g − f)·(h − f)]    and    variance = E‖g − h‖²/2.

A random target has one such pair of fits. With a fixed target every two fits are a pair, and the average over
all pairs is a U-statistic (Hoeffding, 1948), which varies far less.
"""

import numpy as np

from regcli.montecarlo.tally import Groups
from regcli.problems.tasks import Errors
from regcli.tables.table import Arrays, Floats

LEAST_GROUPS = 4  # the jackknife needs three groups, and overstates the error of so few


def from_pairs(first: Errors, second: Errors, groups: Groups) -> Arrays:
    """Return each group's mean over its pairs of fits: (groups, fits)."""
    each = {
        "bias": first.product(second),
        "variance": np.square(first.misses - second.misses) @ first.shares / 2,
    }
    return {name: groups.pairs().mean(values)[:, 0, 0] for name, values in each.items()}


def from_all_fits(errors: Errors, groups: Groups) -> Arrays:
    """Pair every fit with those of all the other groups: (groups, fits).

    Each group's value is its jackknife pseudo-value, so that their spread gives the standard error.
    """
    count, weights = len(groups.ones), groups.ones
    means = groups.mean(errors.misses)[:, 0]
    squares = groups.mean(np.square(errors.misses) @ errors.shares)[:, 0, 0]

    def of_others(values: Floats) -> Floats:
        return np.asarray((values.sum(axis=0) - values) / (count - 1))

    def pseudo_values(values: Floats) -> Floats:
        whole = values.mean(axis=0)
        return np.asarray(whole + 2 * (count - 1) / (count - 2) * (values - whole))

    products = (means * of_others(means)) @ errors.shares
    bias = products + errors.beyond[0] * weights * of_others(weights)
    variance = (squares * of_others(weights) + weights * of_others(squares)) / 2 - products
    return {"bias": pseudo_values(bias), "variance": pseudo_values(variance)}


def adjusted_bias(bias: Floats, variance: Floats, total: Floats) -> Floats:
    """Give bias² its share of what the two parts lack of the total E_out − σ², batch by batch.

    What they lack has a mean of 0. The noisier part takes most of it, as in a least-squares adjustment.
    """
    noise_of_bias, noise_of_variance = bias.var(axis=0), variance.var(axis=0)
    share = np.nan_to_num(noise_of_bias / (noise_of_bias + noise_of_variance))
    return np.asarray(bias + share * (total - bias - variance))
