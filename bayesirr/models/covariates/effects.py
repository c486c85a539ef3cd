"""The effects of covariates, the raw gaps beside them, and IRR at chosen values."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.common.result import INTERVAL, in_words, percent
from bayesirr.data.covariates import Terms, column_name
from bayesirr.data.scale import is_bounded
from bayesirr.models.base import Details
from bayesirr.models.coefficients import irr
from bayesirr.models.covariates.regression import Regression
from bayesirr.stan.sampling import Draws, Run

INTERCEPT = "Intercept"
RAW = ["raw", "raw_lower", "raw_upper"]
DIFFERENCE = ["difference", "difference_lower", "difference_upper"]
MOST_VALUES = 1000
_MOST_KINDS = 1000
_MOST_NAMED = 6


def _alone(regression: Regression, terms: Terms) -> Regression:
    """The regression on these terms, with constant noise."""
    return Regression(regression.ratings, terms, Terms([], terms.n_ratings))


def _limits(regression: Regression, terms: Terms, restricted: bool, level: float) -> np.ndarray:
    """The intercept and each term, with t intervals on the items' degrees of freedom."""
    fit = regression.reml if restricted else regression.optimum(False)
    to_own = np.diag(np.r_[1, 1 / terms.spread])
    to_own[0, 1:] = -terms.centre / terms.spread
    to_own *= regression.unit
    estimate = to_own @ fit.solution.coefficients
    estimate[0] += regression.centre
    to_own *= regression.widening
    error = np.sqrt(np.diag(to_own @ fit.errors @ to_own.T))
    df = max(regression.ratings.n_items - len(estimate), 2)
    reach = scipy.special.stdtrit(df, checks.probabilities(level))
    return estimate[:, None] + error[:, None] * reach


def _mean_rows(regression: Regression, terms: Terms, limits: Any, level: float) -> pd.DataFrame:
    """The raw gap is the REML effect of a column when it is the only one."""
    singles = [Terms([covariate], terms.n_ratings) for covariate in terms.covariates]
    raw = [_limits(_alone(regression, x), x, True, level)[1:] for x in singles]
    table = pd.DataFrame({"part": "mean", "term": [INTERCEPT, *terms.names]})
    table[INTERVAL] = limits
    table[RAW] = np.vstack([np.full(3, np.nan), *raw])
    return table


def estimated(regression: Regression, terms: Terms, restricted: bool, level: float) -> pd.DataFrame:
    """The table of `IrrEstimate.effects`."""
    return _mean_rows(regression, terms, _limits(regression, terms, restricted, level), level)


def posterior(
    regression: Regression, terms: dict[str, Terms], run: Run, level: float
) -> pd.DataFrame:
    """The table of `Fit.effects`."""
    at = checks.probabilities(level)

    def limits(draws: np.ndarray, part: str) -> np.ndarray:
        intercept = draws[:, 0] - draws[:, 1:] @ terms[part].centre
        return np.quantile(np.column_stack([intercept, draws[:, 1:]]), at, axis=0).T

    tables = []
    if terms["mean"].names:
        draws = np.column_stack([run.flat("mean"), run.flat("mean_effect")])
        middle = np.median(draws, axis=0)
        found = limits(middle + regression.widening * (draws - middle), "mean")
        tables.append(_mean_rows(regression, terms["mean"], found, level))
    if names := terms["noise"].names:
        draws = np.column_stack([np.log(run.flat("typical_noise")), run.flat("noise_effect")])
        tables.append(pd.DataFrame({"part": "noise", "term": [INTERCEPT, *names]}))
        tables[-1][INTERVAL] = limits(draws, "noise")
    return pd.concat(tables, ignore_index=True)


def noise_at(terms: Terms, draws: Draws, fixed: Mapping[str, float]) -> np.ndarray:
    """The noise SD over all the ratings, were some covariates `fixed` at one value."""
    n = terms.n_ratings
    values = [np.full(n, fixed[x.name]) if x.name in fixed else x.values for x in terms.covariates]
    rows = terms.coded(values, n) - terms.centre
    # Very many kinds of rating are represented by an even sample.
    rows = rows[np.lexsort(rows.T)][(np.arange(n) if n <= 5 * _MOST_KINDS else _evenly(n))]
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    variance = np.exp(2 * draws["noise_effect"] @ kinds.T) @ counts / counts.sum()
    return draws["typical_noise"] * np.sqrt(variance)


def _evenly(n: int) -> np.ndarray:
    return ((np.arange(_MOST_KINDS) + 0.5) * n / _MOST_KINDS).astype(int)


def irr_at(terms: Terms, run: Run, values: Any, k: float, level: float) -> pd.DataFrame:
    """The table of `Fit.irr_at`."""
    by_name = {covariate.name: covariate for covariate in terms.covariates}
    if isinstance(values, Mapping):
        values = {column_name(str(name)): given for name, given in values.items()}
    if values is None:
        sets = [{name: covariate.typical()} for name, covariate in by_name.items()]
    elif isinstance(values, Mapping) and values and set(values) <= set(by_name):
        sets = [{name: by_name[name].chosen(given) for name, given in values.items()}]
    else:
        raise RatingsError(
            f"Give values for some of {quoted(list(by_name))}, by name. Only the columns in "
            "`noise` change IRR."
        )
    at = checks.probabilities(level)
    rows = []
    for chosen in sets:
        first = None
        checks.whole(
            "the number of values", np.prod([*map(len, chosen.values())]), most=MOST_VALUES
        )
        for each in product(*chosen.values()):
            fixed = dict(zip(chosen, each, strict=True))
            found = irr(run.draws["sd_item"] ** 2, noise_at(terms, run.draws, fixed) ** 2, k)
            gap = np.full(3, np.nan) if first is None else np.quantile(found - first, at)
            first = found if first is None else first
            said = [
                f"{name} = {by_name[name].levels[x] if by_name[name].levels else f'{x:.10g}'}"
                for name, x in fixed.items()
            ]
            rows.append([", ".join(said), *np.quantile(found, at), *gap])
    return pd.DataFrame(rows, columns=["at", *INTERVAL, *DIFFERENCE])


def _clear(table: pd.DataFrame, columns: list[str], level: float) -> pd.Series:
    """Which effects stand out from zero once Bonferroni's rule has allowed for their number."""
    estimate, lower, upper = (table[name] for name in columns)
    error = (upper - lower) / (2 * scipy.special.ndtri((1 + level) / 2))
    return estimate.abs() > -scipy.special.ndtri((1 - level) / 2 / len(table)) * error


def _some(phrases: list[str]) -> str:
    more = len(phrases) - _MOST_NAMED
    return "; ".join(phrases[:_MOST_NAMED] + [f"and {more} more"] * (more > 0))


def _figures(row: Any) -> str:
    """An effect for one dollar may be tiny, so it gets significant digits."""
    estimate, lower, upper = row
    return in_words(row) if upper - lower > 0.02 else f"{estimate:.2g} ({lower:.2g} to {upper:.2g})"


def reading(effects: pd.DataFrame, level: float, bounded: bool = False) -> str:
    """What a table of effects says."""
    table = effects[effects["term"] != INTERCEPT]
    table = table.assign(clear=_clear(table, INTERVAL, level))
    mean, noise = (table[table["part"] == part].set_index("term") for part in ("mean", "noise"))
    sentences = []
    if len(mean):
        clear = [f"{x}, {_figures(row)}" for x, row in mean.loc[mean["clear"], INTERVAL].iterrows()]
        sentences.append(
            f"Clear effects on the score, in points: {_some(clear)}."
            if clear
            else "No covariate has a clear effect on the score."
        )
        faded = mean[_clear(mean, RAW, level) & (mean["estimate"].abs() < mean["raw"].abs() / 2)]
        sentences += [
            f"The raw gap for {term} is {_figures(row[RAW])}, and allowing for the other columns "
            f"leaves {_figures(row[INTERVAL])}."
            for term, row in faded[~faded["clear"]].head(_MOST_NAMED).iterrows()
        ]
    if len(noise):
        factors = np.exp(noise.loc[noise["clear"], INTERVAL])
        clear = [f"{term}, {in_words(row)} times" for term, row in factors.iterrows()]
        sentences.append(
            f"Clear effects on the SD of the noise: {_some(clear)}."
            if clear
            else "No covariate has a clear effect on the noise."
        )
        if clear and bounded:
            sentences.append(
                "That is noise in the scores as given, which also shrinks near either end of the "
                "scale, so it need not mean more or less careful raters. For groups of items, "
                "`by` compares noise with that taken out."
            )
    if len(table) > 1:
        sentences.append(f"'Clear' allows for there being {len(table)} effects.")
    return " ".join(sentences)


def caption(level: float) -> str:
    """The heading of a table of effects."""
    return (
        f"Effects on the score and on the log of the noise SD, with {percent(level)} intervals; "
        "raw is with no other column"
    )


def details(regression: Regression, terms: dict[str, Terms], run: Run, level: float) -> Details:
    """What a fit's printout adds."""
    table = posterior(regression, terms, run, level)
    tables = {"effects": (caption(level), table)}
    text = reading(table, level, is_bounded(regression.ratings))
    if not run.diagnostics.converged:
        text = "The fit did not converge, so no effect is called clear."
    if terms["mean"].names:
        plain = _alone(regression, Terms([], len(regression.ratings))).reml.relative
        text = f"{text} With no covariates, one rater's IRR is {plain / (1 + plain):.2f} by REML."
    if terms["noise"].names:
        heading = "IRR of one rater at chosen values, and its difference from the first"
        tables["irr_at"] = heading, irr_at(terms["noise"], run, None, 1, level)
    return Details(tables, text)
