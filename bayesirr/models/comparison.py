"""`compare_irr`: a posterior beside the estimate that uses no prior."""

from dataclasses import dataclass, replace

import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL, Printout, Result
from bayesirr.models.estimate import IrrEstimate, estimate_irr
from bayesirr.models.fit import IrrFit


def compare_irr(
    fit: IrrFit, *, method: str = "reml", n_boot: int = 1000, seed: int | None = None
) -> "IrrComparison":
    """Run `estimate_irr` on a fit's own ratings and model. The default seed is the fit's."""
    if not isinstance(fit, IrrFit):
        raise RatingsError("`compare_irr` takes a result of `fit_irr` without `by`.")
    seed = fit.seed if seed is None else seed
    estimate = estimate_irr(fit.ratings, method=method, model=fit.model, n_boot=n_boot, seed=seed)
    return IrrComparison(fit, estimate)


@dataclass(frozen=True, repr=False, eq=False)
class IrrComparison(Result):
    """A posterior `fit`, and an `estimate` from the same ratings."""

    fit: IrrFit
    estimate: IrrEstimate

    @property
    def alert(self) -> str:
        return self.fit.alert

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        mine, other = (
            x.printout(n_raters=n_raters, level=level) for x in (self.fit, self.estimate)
        )
        ((caption, table),), method = mine.tables.items(), self.estimate.method
        table, values = table.copy(), self.estimate.summary(n_raters=n_raters, level=level)
        for at, (column, name) in enumerate(zip(INTERVAL, ("", "_lower", "_upper"), strict=True)):
            table.insert(3 + at, method + name, values[column])
        notes = list(dict.fromkeys([*mine.notes, *other.notes]))
        if self.fit.selected:
            notes.append(f"{method.upper()} describes the kept items alone, not the full range.")
        return replace(
            mine,
            facts=mine.facts | {"Beside": other.facts["Method"]},
            tables={caption.replace(";", f", beside {method.upper()};"): table},
            notes=notes,
        )

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        first, second = (
            x.tables(n_raters=n_raters, level=level) for x in (self.fit, self.estimate)
        )
        return first | second
