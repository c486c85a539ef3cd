"""`range_restriction`: reliability within the top or bottom share of items."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import INTERVAL, Printout, in_words, percent
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.base import Settings
from bayesirr.models.estimate import MOST_BOOT, REFITS
from bayesirr.models.fit import with_an_engine
from bayesirr.models.fitting import choose_model
from bayesirr.models.panel.model import Panel
from bayesirr.studies.evidence import UNIFORM, in_figures, likelihood_of
from bayesirr.studies.prediction import Band
from bayesirr.studies.subsets import from_end, leading_subsets
from bayesirr.studies.sweep import OK, ManyFits, SweepOptions, sweep

EVERY_PERCENT = tuple(i / 100 for i in range(1, 101))
COARSE_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)


def range_restriction(
    ratings: Ratings,
    *,
    shares: Iterable[float] | float | None = None,
    keep: str | Iterable[str] = "both",
    rank: str | None = None,
    quantity: str = "irr_1",
    n_raters: float | None = None,
    model: str = "one_way",
    family: str = "normal",
    engine: str | None = None,
    prior: Any = None,
    n_boot: int = 1000,
    bootstrap: str | None = None,
    n_draws: int | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
    seed: int | None = None,
) -> "RangeRestriction":
    """REML beside the posterior in the top or bottom share of items.

    Parameters
    ----------
    shares
        The shares of items to keep. The default is every percent, or every 20% if ordinal.
    keep
        "top", "bottom" or "both".
    rank
        A column that orders the items, lowest first. The default is their mean score.
    quantity, n_raters
        "irr_1", or "irr_k" for each subset's own k. Giving `n_raters` asks for that k.
    model
        "one_way", or "ordinal" for the panel model's latent-scale IRR.
    family
        "normal", or "ordinal" for the ordinal one-way model's IRR on the score scale.
    bootstrap
        As in `estimate_irr`. The default suits the whole round.
    executor
        Where the subsets are fitted. The default is this machine's cores.

    Returns
    -------
    RangeRestriction
        With the `table` of fits, and the `predicted` band.

    Examples
    --------
    >>> bi.range_restriction(ratings, shares=[0.2, 0.5, 1], engine="exact").table

    References
    ----------
    Erosheva, Martinková and Lee (2021), J. R. Stat. Soc. A 184, 904–919.
    """
    ratings = require_ratings(ratings).pre_scores()
    own_k = checks.choice("quantity", quantity, ("irr_1", "irr_k")) == "irr_k"
    k = None if own_k else 1.0
    in_panels = checks.choice("model", model, ("one_way", "ordinal")) != "one_way"
    chosen = Panel(ratings) if in_panels else choose_model(ratings, "one_way", family)
    options = SweepOptions(
        chosen,
        {"chosen": prior},
        Settings(checks.seed(seed), engine, n_draws),
        k if n_raters is None else checks.at_least("n_raters", n_raters, 1),
        checks.whole("n_boot", n_boot, least=0, most=MOST_BOOT),
        level,
        None
        if bootstrap is None
        else checks.choice("bootstrap", bootstrap, ("parametric", "items")),
    )
    if shares is None:
        shares = EVERY_PERCENT if "exact" in chosen.engines else COARSE_SHARES

    def run(settings: Settings) -> RangeRestriction:
        used = replace(options, settings=settings)
        table = sweep(
            used, shares=shares, keep=keep, rank=rank, executor=executor, progress=progress
        )
        return RangeRestriction(ratings, table.drop(columns="prior"), used, rank)

    result = with_an_engine(run, chosen, options.settings)
    result._warn()
    return result


def printed_shares(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a few well-spread shares."""
    shares = table["share"].unique()
    if len(shares) > 6:
        shares = shares[
            np.abs(shares[:, None] - np.linspace(0.2, 1, 5) * shares.max()).argmin(axis=0)
        ]
    return table[table["share"].isin(shares)]


@dataclass(frozen=True, repr=False, eq=False)
class RangeRestriction(ManyFits):
    """A sweep. `table` has a REML row and a posterior row for each direction and share."""

    ratings: Ratings
    table: pd.DataFrame
    options: SweepOptions
    rank: str | None

    @property
    def seed(self) -> int:
        """The seed that reproduces the sweep."""
        return self.options.settings.seed

    @property
    def quantity(self) -> str:
        """What is estimated, in words."""
        k = self.options.n_raters
        return (
            "IRR of one rater"
            if k == 1
            else f"IRR of the mean of {'k' if k is None else f'{k:g}'} raters"
        )

    @cached_property
    def _band(self) -> Band:
        return Band.of(self.ratings, self.table[self.table["method"] == "reml"], self.options)

    @property
    def predicted(self) -> pd.DataFrame:
        """The band of REML curves to expect if the full-range model is true."""
        return self._band.table

    @property
    def verdict(self) -> str:
        """Whether REML stays inside that band. Empty where there is no band."""
        return self._band.verdict(self.options.level) if self.has_band else ""

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """Each subset's normal one-way Bayes factor for zero, under a uniform prior.

        Selection alone pushes it toward zero, so only the whole round's speaks of the review.
        """
        table = self.table.loc[self.table["method"] == "reml", ["keep", "share", "n_items"]]
        order = best_first(self.ratings, rank=self.rank)
        factors = []
        for keep, sizes in table.groupby("keep", sort=False)["n_items"]:
            for subset in leading_subsets(self.ratings, from_end(order, str(keep)), list(sizes)):
                try:
                    factors.append(likelihood_of(subset, "one_way").log_bayes_factor(UNIFORM))
                except RatingsError:
                    factors.append(np.nan)
        table = table.assign(bayes_factor=np.exp(factors), local=table["share"] < 1)
        return table.assign(local=table["local"] | bool(self.ratings.selection_note)).reset_index(
            drop=True
        )

    @property
    def has_band(self) -> bool:
        """The band needs a whole round, and an order that can be simulated."""
        return self.rank is None and self.ratings.slice is None

    def _reading(self) -> str:
        reml = self.table[self.table["method"] == "reml"]
        sentences = []
        for keep, rows in reml[reml["estimate"] == 0].groupby("keep", sort=False):
            last = rows.iloc[-1]
            sentences.append(
                f"the {keep} {percent(last['share'])} ({counted(last['n_items'], 'item')})"
            )
        whole = reml.loc[reml["share"] == 1, INTERVAL]
        scope = "Over the full range, reliability"
        if self.ratings.slice:
            scope = f"Within {self.ratings.slice}, local reliability"
        opening = f"{scope} is {in_words(whole.iloc[0])}. " if len(whole) else ""
        if len(whole) and whole["estimate"].iloc[0] == 0 and not self.ratings.slice:
            return (
                f"{opening}REML is zero before any item is left out, so restriction did not cause "
                "that. Go by its upper limit, or by the posterior."
            )
        if not sentences:
            return f"{opening}REML is above zero in every subset that could be fitted."
        return (
            f"{opening}REML is exactly zero in subsets as large as "
            f"{' and '.join(sentences)}. Items "
            "chosen for similar scores differ little, so a zero there does not show that review "
            "is unreliable."
        )

    def printout(self) -> Printout:
        options = self.options
        rows = printed_shares(self.table)
        words = [
            in_words(row[:3]) if row[3] == OK else row[3]
            for row in rows[[*INTERVAL, "status"]].to_numpy()
        ]
        shown = rows.iloc[::2][["keep", "share", "n_items"]].assign(
            REML=words[::2], posterior=words[1::2]
        )
        factors = printed_shares(self.evidence)["bayes_factor"]
        shown["local factor for zero"] = list(map(in_figures, factors))
        shown["share"] = shown["share"].map(percent)
        posterior = f"the {options.model.title} ({options.settings.engine_in_words})"
        if options.model.latent:
            posterior += ", on the latent scale and within panels"
        prior = options.priors["chosen"]
        statuses = self.table.loc[
            (self.table["status"] != OK) & (self.table["method"] == "bayes"), "status"
        ]
        return Printout(
            "Reliability across restricted ranges",
            {
                "Data": self.ratings.headline(),
                "Subsets": f"{len(self.table) // 2}, ordered by {self.rank or 'mean score'}",
                "Method": (
                    f"REML with {options.n_boot:,} {REFITS[options.bootstrap]}; posterior "
                    f"from {posterior}; seed {self.seed}"
                ),
                "Priors": "the defaults, set for each subset" if prior is None else str(prior),
            },
            {f"{self.quantity}, with {percent(options.level)} intervals": shown},
            f"{self._reading()} {self.verdict}".strip(),
            [
                "A Bayes factor above 1 favours zero among the kept items. Selection alone causes "
                "that, so it is no evidence about the review.",
                *(
                    f"No usable posterior for {counted(n, 'subset')}: {why}."
                    for why, n in statuses.value_counts().items()
                ),
            ],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"restriction": self.table, "local_evidence": self.evidence}
