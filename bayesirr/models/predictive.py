"""The result of a posterior predictive check."""

from dataclasses import dataclass

import pandas as pd

from bayesirr.common.result import Printout, Result, percent

N_REPLICATES = 200


@dataclass(frozen=True, repr=False, eq=False)
class PredictiveCheck(Result):
    """How often each score was given, beside what the fitted model expects."""

    table: pd.DataFrame
    level: float
    _alert: str

    @property
    def alert(self) -> str:
        return self._alert

    def printout(self) -> Printout:
        inside = self.table["observed"].between(self.table["lower"], self.table["upper"])
        return Printout(
            "Predictive check of the panel model",
            {
                "Method": (
                    f"{N_REPLICATES} rounds simulated from the fit, with real Dirichlet weights"
                )
            },
            {} if inside.all() else {"Counts outside their interval": self.table[~inside]},
            f"{inside.sum()} of {len(inside)} counts lie inside the model's "
            f"{percent(self.level)} interval.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"predictive_check": self.table}
