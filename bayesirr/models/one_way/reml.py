"""REML, ML and ANOVA for the one-way model, on many data sets at once."""

import numpy as np

from bayesirr.models.one_way.likelihood import Groups, OneWayData

Components = dict[str, np.ndarray]

_SCAN_POINTS = 24
_FINE_SCAN_POINTS = 200


def fit_groups(groups: Groups, method: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, item variance and residual variance of each data set."""
    if method == "anova":
        return _anova(groups)
    restricted = int(method == "reml")
    relative = (_balanced if len(groups.sizes) == 1 else _search)(groups, restricted)
    _, _, mean, residual = groups.least_squares(relative)
    var_residual = residual / (groups.n_ratings - restricted)
    return mean, relative * var_residual, var_residual


def point(data: OneWayData, method: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The standardised estimates of one data set, whose raters may agree exactly."""
    return (_agreeing if data.exact_agreement else fit_groups)(data.groups, method)


def estimate(data: OneWayData, method: str, n_boot: int, seed: int) -> Components:
    """Each component's estimate followed by its `n_boot` parametric bootstrap refits."""
    fit = _agreeing if data.exact_agreement else fit_groups
    mean, var_item, var_residual = point(data, method)
    if n_boot:
        truth = max(var_item.item(), 0), var_residual.item()
        replicates = fit(data.groups.simulate(*truth, n_boot, np.random.default_rng(seed)), method)
        mean = np.concatenate([mean, mean + replicates[0]])
        var_item = np.concatenate([var_item, replicates[1]])
        var_residual = np.concatenate([var_residual, replicates[2]])
    return in_units(data, mean, var_item, var_residual)


def in_units(
    data: OneWayData, mean: np.ndarray, var_item: np.ndarray, var_residual: np.ndarray
) -> Components:
    """Standardised estimates in the units of the scores."""
    return {
        "mean": data.centre + data.unit * mean,
        "item": data.unit**2 * var_item,
        "residual": data.unit**2 * var_residual,
    }


def _between(groups: Groups, weight: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the item means, and their sum of squares about it, under the given weights."""
    mass = weight * groups.counts
    mean = (mass * groups.means).sum(axis=0) / mass.sum(axis=0)
    return mean, (weight * groups.squares + mass * (groups.means - mean) ** 2).sum(axis=0)


def _anova(groups: Groups) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_items, n_ratings = groups.n_items, groups.n_ratings
    mean, between = _between(groups, groups.sizes)
    var_residual = groups.within / (n_ratings - n_items)
    return mean, (between / (n_items - 1) - var_residual) / anova_size(groups), var_residual


def anova_size(groups: Groups) -> np.ndarray:
    """The item variance's multiplier in the mean square between items."""
    n_ratings = groups.n_ratings
    spread = n_ratings - (groups.counts * groups.sizes**2).sum(axis=0) / n_ratings
    # Whole items always give at least 1, but fractional weights on a few may not.
    return np.maximum(spread / (groups.n_items - 1), 1)


def _agreeing(groups: Groups, method: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The limit as the residual variance goes to zero, where each item counts once."""
    if method == "anova":
        return _anova(groups)
    mean, between = _between(groups, 1.0)
    return mean, between / (groups.n_items - (method == "reml")), np.zeros_like(mean)


def _balanced(groups: Groups, restricted: int) -> np.ndarray:
    var_residual = groups.within / (groups.n_ratings - groups.n_items)
    var_means = groups.squares[0] / (groups.n_items - restricted)
    return np.maximum(var_means / var_residual - 1 / groups.sizes[0], 0)


def _search(groups: Groups, restricted: int) -> np.ndarray:
    """Maximise over sd_item² / sd_residual². There can be two modes, so scan and then refine."""
    df = groups.n_ratings - restricted
    largest = groups.sizes.max()
    n_sets = len(groups.within)
    # Beyond this ratio the likelihood can only fall.
    bound = 2 * groups.n_ratings * _between(groups, 1.0)[1] / (groups.n_items - 1) / groups.within
    points = _FINE_SCAN_POINTS if n_sets == 1 else _SCAN_POINTS
    steps = np.linspace(0, np.log1p(largest * max(1.0, bound.max())), points)
    steps = np.append(steps, steps[-1] + steps[1])

    weight = 1 / (np.expm1(steps)[:, None] / largest + 1 / groups.sizes.T)
    sums = groups.counts * groups.means
    total = weight @ groups.counts
    residual = weight @ (groups.squares + sums * groups.means) - (weight @ sums) ** 2 / total
    scan = df * np.log(residual + groups.within)
    scan += restricted * np.log(total) - np.log(weight) @ groups.counts
    # The best dip away from zero is refined even when zero scans lower: it may be deeper.
    dips = (scan[1:-1] <= scan[:-2]) & (scan[1:-1] <= scan[2:])
    inner = np.where(dips, scan[1:-1], np.inf).argmin(axis=0) + 1
    best = np.where(dips.any(axis=0), inner, 0)

    def slope(step: np.ndarray) -> np.ndarray:
        """A nearly straight function with the sign of the deviance's derivative."""
        weight, total, mean, residual = groups.least_squares(np.expm1(step) / largest)
        square = weight * weight
        pull = (square * (groups.squares + groups.counts * (groups.means - mean) ** 2)).sum(axis=0)
        push = total - restricted * (square * groups.counts).sum(axis=0) / total
        return push * residual / (df * pull + 1e-300) - 1

    low, high = steps[np.maximum(best - 1, 0)], steps[best + 1]
    before = low
    step = (low + high) / 2
    slope_before = slope(before)
    falls_from_zero = (low == 0) & (slope_before >= 0) & (best == 0)
    for _ in range(60):
        now = slope(step)
        low, high = np.where(now < 0, step, low), np.where(now < 0, high, step)
        with np.errstate(all="ignore"):
            secant = step - now * (step - before) / (now - slope_before)
        moved = np.where((secant >= low) & (secant <= high), secant, (low + high) / 2)
        moved = np.where(falls_from_zero | (np.abs(step - before) < 1e-9), step, moved)
        before = step
        slope_before = now
        step = moved
        if np.abs(step - before).max() < 1e-6:
            break

    relative = np.expm1(step) / largest
    at_zero = falls_from_zero | (scan[0] < deviance(groups, relative, restricted) - 1e-9)
    return np.where(at_zero, 0.0, relative)


def deviance(groups: Groups, relative: np.ndarray, restricted: int) -> np.ndarray:
    """−2 log likelihood at sd_item² / sd_residual², with the mean and the scale profiled out."""
    weight, total, _, residual = groups.least_squares(relative)
    fit = (groups.n_ratings - restricted) * np.log(residual) + restricted * np.log(total)
    return fit - (np.log(weight) * groups.counts).sum(axis=0)
