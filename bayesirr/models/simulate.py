"""`simulate_ratings`: a round drawn from the normal model, for demonstrations and checks."""

import numpy as np

from bayesirr.common import checks
from bayesirr.data.cells import Labels, numbered
from bayesirr.data.layouts import MOST_RATINGS
from bayesirr.data.ratings import Ratings


def simulate_ratings(
    *,
    n_items: int = 200,
    n_raters: int = 3,
    irr: float = 0.35,
    pool: int | None = None,
    rater_share: float = 0.0,
    seed: int | None = None,
) -> Ratings:
    """Continuous scores with mean 5 and SD 1.5, where high is best.

    Parameters
    ----------
    n_raters
        Ratings of each item.
    irr
        The true single-rater reliability.
    pool
        The number of raters from whom each item's are drawn. By default each rates about ten.
    rater_share
        The share of the remaining variance that is rater effects.

    Returns
    -------
    Ratings

    Examples
    --------
    >>> bi.simulate_ratings(n_items=100, irr=0.35, seed=1)
    """
    n_items = checks.whole("n_items", n_items)
    n_raters = checks.whole("n_raters", n_raters)
    checks.whole("n_items × n_raters", n_items * n_raters, most=MOST_RATINGS)
    noise = 1 - checks.share("irr", irr, zero=True, one=True)
    checks.share("rater_share", rater_share, zero=True, one=True)
    pool = (
        max(n_raters, n_items * n_raters // 10)
        if pool is None
        else checks.whole("pool", pool, least=n_raters)
    )
    rng = np.random.default_rng(checks.seed(seed))
    # Sorted draws plus 0, 1, 2, ... are distinct, and a random turn evens out the load.
    seats = np.sort(rng.integers(pool - n_raters + 1, size=(n_items, n_raters))) + np.arange(
        n_raters
    )
    rater = ((seats + rng.integers(pool, size=(n_items, 1))) % pool).ravel()
    item = np.repeat(np.arange(n_items), n_raters)
    score = rng.normal(0, np.sqrt(irr), n_items)[item]
    score += rng.normal(0, np.sqrt(noise * rater_share), pool)[rater]
    score += rng.normal(0, np.sqrt(noise * (1 - rater_share)), len(item))
    raters = Labels(rater, numbered("R", pool)).take(np.arange(len(item)))
    return Ratings(
        5 + 1.5 * score,
        Labels(item, numbered("P", n_items)),
        raters,
        best="high",
        source="simulated",
    )
