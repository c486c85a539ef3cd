"""The one-way model's alternatives to the parametric bootstrap."""

import numpy as np
import scipy

from bayesirr.data.design import ItemScores
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import Groups, OneWayData
from bayesirr.models.one_way.reml import Components
from bayesirr.models.one_way.resample import Kinds, spread_out


def by_items(
    items: ItemScores, ends: tuple[float, float], method: str, n_boot: int, seed: int
) -> Components:
    """Each component's estimate followed by its refits to reweighted items."""
    data = OneWayData.of(items)
    rng = np.random.default_rng(seed)
    fits = [reml.point(data, method)]
    # Like the parametric refits, those of a zero come from a round with IRR 0 and not below it.
    shortfall = 0.0
    if fits[0][1].item() == 0:
        shortfall = max(-reml.point(data, "anova")[1].item(), 0)
    for groups in Kinds.of(items, data, ends).resampled(len(items.size), n_boot, rng):
        rounds = spread_out(groups, shortfall, rng) if shortfall else groups
        fits.append(reml.fit_groups(rounds, method))
    return reml.in_units(data, *map(np.concatenate, zip(*fits, strict=True)))


def _f_test(groups: Groups) -> tuple[float, float, float]:
    """Both degrees of freedom of the ANOVA F, and F."""
    _, item, residual = reml.fit_groups(groups, "anova")
    f = max(1 + (reml.anova_size(groups) * item / residual).item(), 0)
    return groups.n_items.item() - 1, (groups.n_ratings - groups.n_items).item(), f


def far_below_zero(data: OneWayData) -> bool:
    """Whether the ANOVA estimate is lower than in 97.5% of the rounds whose true IRR is 0."""
    return not data.exact_agreement and scipy.special.fdtr(*_f_test(data.groups)) < 0.025


def by_pivot(data: OneWayData, n_boot: int, seed: int) -> Components:
    """The ANOVA estimate followed by draws whose percentiles are the F interval."""
    rng = np.random.default_rng(seed)
    df_items, df_within, f = _f_test(data.groups)
    mean, item, residual = reml.point(data, "anova")
    within = rng.chisquare(df_within, n_boot) / df_within
    ratio = rng.chisquare(df_items, n_boot) / within
    # Even quantiles, in the order of the draws, leave no Monte Carlo error in the limits of IRR.
    ratio = scipy.special.fdtri(df_items, df_within, even_shares(ratio))
    residuals = residual / within
    items = residuals * (f / ratio - 1) / reml.anova_size(data.groups)
    means = rng.normal(mean, np.sqrt(residuals / data.groups.n_ratings))
    return reml.in_units(data, np.r_[mean, means], np.r_[item, items], np.r_[residual, residuals])


def even_shares(values: np.ndarray) -> np.ndarray:
    """Evenly spaced probabilities, in the order of the values."""
    return (np.argsort(np.argsort(values, kind="stable")) + 1) / (len(values) + 1)
