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
    """Pair every fit with those of all the other groups: (groups, fits)."""
    means = unweighted(groups.mean(errors.misses)[:, 0], groups.ones[..., None])
    squares = groups.mean(np.square(errors.misses) @ errors.shares)[:, 0, 0]
    others = (means.sum(axis=0) - means) / (len(means) - 1)
    within = pseudo_values((means * others) @ errors.shares)
    return {"bias": within + errors.beyond[0], "variance": squares - within}


def unweighted(means: Floats, weights: Floats) -> Floats:
    """Take out of the groups' means what the errors of their importance weights put in.

    The regression on the weights comes too late for a product of two means, which would read low.
    """
    return np.asarray(means + (1 - weights) * (means.sum(axis=0) / weights.sum(axis=0)))


def pseudo_values(products: Floats) -> Floats:
    """Turn each group's mean product with the others into its jackknife pseudo-value.

    They average to the U-statistic, and their spread gives its standard error.
    """
    count, whole = len(products), products.mean(axis=0)
    return np.asarray(whole + 2 * (count - 1) / (count - 2) * (products - whole))


def adjusted_bias(bias: Floats, variance: Floats, total: Floats) -> Floats:
    """Give bias² its share of what the two parts lack of the total E_out − σ², batch by batch.

    What they lack has a mean of 0. The noisier part takes most of it, as in a least-squares adjustment.
    """
    noise_of_bias, noise_of_variance = bias.var(axis=0), variance.var(axis=0)
    share = np.nan_to_num(noise_of_bias / (noise_of_bias + noise_of_variance))
    return np.asarray(bias + share * (total - bias - variance))
