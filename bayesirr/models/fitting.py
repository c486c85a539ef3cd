"""`fit_irr`, `fit_criteria` and `fit_panel`: from a user's options to a fit."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.data.scale import why_coarse
from bayesirr.models.base import Model, Settings
from bayesirr.models.covariates.model import Covariates
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.criteria.model import JointCriteria
from bayesirr.models.fit import Fit, Request
from bayesirr.models.groups import fit_groups
from bayesirr.models.normal import NormalModel
from bayesirr.models.ordinal.crossed import CrossedOrdinal
from bayesirr.models.ordinal.model import Ordinal
from bayesirr.models.panel.model import Panel
from bayesirr.models.registry import normal_model
from bayesirr.models.selected.cut import Cut, Selected
from bayesirr.models.selected.normal import SelectedOneWay
from bayesirr.models.selected.ordinal import SelectedOrdinal


def fit_irr(
    ratings: Ratings,
    *,
    model: str = "one_way",
    family: str | None = None,
    engine: str | None = None,
    prior: Any = None,
    mean: Sequence[str] | str | None = None,
    noise: Sequence[str] | str | None = None,
    by: str | None = None,
    selected: Selected | None = None,
    n_draws: int | None = None,
    seed: int | None = None,
) -> Any:
    """The posterior of IRR = sd_item² / total variance.

    A Stan fit that fails its checks is run again, harder. If it still fails, it warns, and says
    so wherever it is shown.

    Parameters
    ----------
    model
        "one_way", or "crossed" to give raters effects of their own.
    family
        "normal", or "ordinal" for a latent normal cut by thresholds. The default is ordinal on a
        scale of five points or fewer, or if one score holds 40% of the ratings, unless the engine
        is exact or the prior is in the units of the scores.
    engine
        "stan", or "exact" for the same normal one-way or crossed posterior by quadrature, with no
        compiler. The default is Stan or, where it cannot be had, the exact engine.
    prior
        One prior for every SD, a `BetaIRR`, or a mapping from names such as "sd_item" to priors.
        The default is a half-t scaled to the scores, and "brms" is that of the paper.
    mean, noise
        Columns with effects on the score, and on the log of the noise SD, in the normal one-way
        model. Text is a factor, and so is "factor(year)". IRR is then adjusted for `mean`.
    by
        A column that puts items in groups, each of which is fitted separately.
    selected
        Says that only a top or bottom share was kept, and asks for the full-range answer.
        `share` counts every kept item, ties included. The default family is then ordinal on any
        scale of up to 21 points.
    n_draws
        Draws over all four chains, before any retry.

    Returns
    -------
    Fit, or GroupedFit with `by`

    Examples
    --------
    >>> bi.fit_irr(ratings, engine="exact").summary(n_raters=3)

    References
    ----------
    Erosheva, Martinková and Lee (2021), J. R. Stat. Soc. A 184, 904–919.
    """
    if by is not None and selected is not None:
        raise RatingsError(
            "`by` and `selected` do not combine, because each group has its own selected share. "
            "Read each group's ratings separately, and give its share."
        )
    chosen = choose_model(
        require_ratings(ratings),
        model,
        family,
        engine=engine,
        prior=prior,
        selected=selected,
        mean=mean,
        noise=noise,
    )
    if by is not None and not chosen.columns().empty:
        raise RatingsError("`by` does not combine with covariates. Name its column in `mean` too.")
    request = Request(chosen, prior, Settings(checks.seed(seed), engine, n_draws))
    result = request.fit() if by is None else fit_groups(request, by)
    result._warn()
    return result


def choose_model(
    ratings: Ratings,
    model: str,
    family: str | None = None,
    *,
    engine: str | None = None,
    prior: Any = None,
    selected: Selected | None = None,
    mean: Any = None,
    noise: Any = None,
) -> Model:
    """The model that the options of `fit_irr` name, or that suits the scores if they name none."""
    normal = normal_model(ratings, model, mean, noise)
    if family is not None:
        checks.choice("family", family, ("normal", "ordinal"))
    if selected is not None and not isinstance(selected, Selected):
        raise RatingsError('`selected` must be like Selected("top", share=0.18).')
    if isinstance(normal, Covariates):
        if family == "ordinal" or selected is not None:
            raise RatingsError(
                '`mean` and `noise` take neither family="ordinal" nor `selected`. Without those '
                "covariates, `by` compares groups in either family."
            )
        return normal
    if selected is not None and selected.share < 1:
        if model != "one_way":
            raise RatingsError('`selected` is for the one-way model. Use model="one_way".')
        return _slice_model(normal, family, prior, selected)
    ordinal = Ordinal if model == "one_way" else CrossedOrdinal
    if family == "ordinal":
        return ordinal(ratings)
    if family == "normal" or engine == "exact" or not ordinal.is_default_for(normal, prior):
        return normal
    reason = why_coarse(normal.ratings)
    return ordinal(ratings, reason) if reason else normal


def _slice_model(normal: NormalModel, family: str | None, prior: Any, selected: Selected) -> Model:
    """A slice shows only a few points even of a longer scale, so more scales are ordinal here."""
    ratings = normal.ratings
    keep = selected.keep
    share = selected.share
    cut = Cut.of(ratings, keep, share)
    if family == "ordinal":
        return SelectedOrdinal(ratings, keep=keep, share=share)
    free = family is None and SelectedOrdinal.is_default_for(normal, prior)
    if free and SelectedOrdinal.suits(ratings, cut):
        return SelectedOrdinal(ratings, "the scores move in steps", keep=keep, share=share)
    return SelectedOneWay(ratings, keep, share)


def fit_criteria(
    ratings: Ratings, *, prior: Any = None, n_draws: int | None = None, seed: int | None = None
) -> CriteriaFit:
    """Fit all of the criteria in one model: their scores = means + item effects + noise.

    With covariances T of the item effects and S of the noise, weights w give a total whose IRR is
    wᵀTw / wᵀ(T + S)w. Read the ratings with several columns in `score`.

    Parameters
    ----------
    prior
        As in `fit_irr`, for each criterion.
    n_draws
        Draws over all four chains, before any retry.

    Returns
    -------
    CriteriaFit
        With `summary()` and `correlations()`.

    Examples
    --------
    >>> bi.fit_criteria(bi.datasets.load("aibs", criteria=True), seed=1).summary()

    References
    ----------
    Brennan (2001), Generalizability Theory, chapters 9 and 10.
    """
    settings = Settings(checks.seed(seed), None, n_draws)
    fit = CriteriaFit(Request(JointCriteria(require_ratings(ratings)), prior, settings).fit())
    fit._warn()
    return fit


def fit_panel(
    ratings: Ratings,
    *,
    prior: Any = None,
    method: str = "auto",
    n_draws: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    seed: int | None = None,
) -> Fit:
    """Estimate merits adjusted for harsh and lenient readers.

    A pre-score is merit + the reader's bias + noise, cut by the panel's thresholds. Post-scores
    and non-readers' scores are weighted averages of what came before. Whichever of these stages
    the data hold are fitted. The ratings need `rater`, `best` and `scale`.

    Parameters
    ----------
    prior
        One prior for sd_rater and sd_residual, a `BetaIRR`, or a mapping from names to priors.
        Merit has SD 1, which sets the units.
    method
        "joint", "two_step" (shared parameters first, then panel by panel), or "auto", which
        takes two steps above 12,000 readers' scores.
    n_draws
        Draws over all four chains, before any retry.
    executor
        Where the second step runs. The default is this machine's cores.

    Returns
    -------
    Fit
        Its IRR is on the latent scale: 1 / (1 + sd_rater² + sd_residual²).

    Examples
    --------
    >>> bi.fit_panel(ratings, seed=1).fund(n_awards=5)

    References
    ----------
    Johnson (2008), PNAS 105, 11076–11080.
    """
    settings = Settings(checks.seed(seed), None, n_draws, progress=progress, executor=executor)
    fit = Request(Panel(require_ratings(ratings), method), prior, settings).fit()
    fit._warn()
    return fit
