"""`compare_irr`: a posterior beside the estimate that uses no prior."""

from dataclasses import dataclass, replace

import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL, Printout, Result, percent
from bayesirr.models.coefficients import raters_or, with_uses
from bayesirr.models.estimate import IrrEstimate, estimate_irr
from bayesirr.models.fit import Fit


def compare_irr(
    fit: Fit,
    *,
    method: str = "reml",
    n_boot: int = 1000,
    bootstrap: str | None = None,
    seed: int | None = None,
) -> "IrrComparison":
    """Run `estimate_irr` on a fit's own ratings and model. The default seed is the fit's.

    Returns
    -------
    IrrComparison
        With the `fit` and the `estimate`.

    Examples
    --------
    >>> bi.compare_irr(bi.fit_irr(ratings, engine="exact"))
    """
    if not isinstance(fit, Fit) or fit.model.latent:
        raise RatingsError("`compare_irr` takes a result of `fit_irr` without `by`.")
    seed = fit.seed if seed is None else seed
    model = fit.model.effects
    estimate = estimate_irr(
        fit.ratings,
        method=method,
        model=model,
        mean=fit.model.adjusted_for,
        n_boot=n_boot,
        bootstrap=bootstrap,
        seed=seed,
    )
    return IrrComparison(fit, estimate)


@dataclass(frozen=True, repr=False, eq=False)
class IrrComparison(Result):
    """A posterior `fit`, and an `estimate` from the same ratings."""

    fit: Fit
    estimate: IrrEstimate

    @property
    def alert(self) -> str:
        return self.fit.alert

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        mine = self.fit.printout(n_raters=n_raters, level=level)
        other = self.estimate.printout(n_raters=n_raters, level=level)
        method = self.estimate.method
        table = with_uses(self.fit.summary(n_raters=n_raters, level=level))
        values = self.estimate.summary(n_raters=n_raters, level=level)
        for at, (column, name) in enumerate(zip(INTERVAL, ("", "_lower", "_upper"), strict=True)):
            table.insert(3 + at, method + name, values[column])
        caption = (
            f"Posterior median, with {percent(level)} credible interval, beside {method.upper()}; "
            f"k = {raters_or(n_raters, self.fit.k):.3g}"
        )
        notes = list(dict.fromkeys([*mine.notes, *other.notes]))
        if self.fit.model.options().get("noise"):
            notes.append(f"{method.upper()} takes the noise to be the same throughout.")
        if self.fit.model.extrapolates:
            notes = [note for note in notes if note != self.fit.ratings.selection_note]
            notes.append(f"{method.upper()} describes the kept items alone, not the full range.")
        return replace(
            mine,
            facts=mine.facts | {"Beside": other.facts["Method"]},
            tables={caption: table} | dict(list(mine.tables.items())[1:]),
            notes=notes,
        )

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        first, second = (
            x.tables(n_raters=n_raters, level=level) for x in (self.fit, self.estimate)
        )
        return first | second
