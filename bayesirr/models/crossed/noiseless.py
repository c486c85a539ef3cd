"""The crossed estimate when item and rater effects explain every score.

As the residual variance goes to zero, the effects become known up to one constant in each part
of the design. What remains is the likelihood of their spread in parts, and of the parts' levels.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.models.crossed.likelihood import CrossedData

# Standardised sums of squares below this, a rating, are rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Limit:
    """Standardised estimates. Pairs are (explicit, collapsed).

    `df` are the variances' degrees of freedom, and `in_mean` their weights in the mean's variance.
    """

    mean: float
    variances: np.ndarray
    df: np.ndarray
    in_mean: np.ndarray


@dataclass(frozen=True)
class Additive:
    """The least-squares effects. `counts` is shaped (factor, part), and `squares` is by factor."""

    counts: np.ndarray
    squares: np.ndarray
    levels: np.ndarray
    exact: bool

    @classmethod
    def of(cls, data: CrossedData) -> "Additive":
        """Fit score = item + rater."""
        explicit = np.zeros(len(data.explicit_sizes))
        collapsed = np.zeros(len(data.collapsed_sizes))
        gaps = data.score
        # Huge ratios give nearly least squares. Where little is left, further passes refine it.
        for _ in range(3):
            first, second = data.effects(np.full(2, 1e8), gaps[:, None])
            explicit += first[:, 0]
            collapsed += second[:, 0]
            gaps = data.score - explicit[data.explicit] - collapsed[data.collapsed]
            if gaps.var() > 1e-3:
                break
        counts = []
        squares = []
        levels = np.zeros(data.n_components)
        for effects, codes in ((explicit, data.explicit), (collapsed, data.collapsed)):
            part = np.empty(len(effects), int)
            part[codes] = data.component
            counts.append(np.bincount(part))
            centres = np.bincount(part, effects) / counts[-1]
            squares.append(np.square(effects - centres[part]).sum())
            levels += centres
        least = _ROUNDING * data.n_ratings
        # A design with no rating to spare fits any scores exactly, which shows nothing.
        exact = bool(data.n_spare > 0 and gaps @ gaps < least)
        return cls(np.array(counts), np.where(np.array(squares) > least, squares, 0), levels, exact)

    def limit(self, method: str) -> Limit:
        """Maximise over the explicit factor's share of the variance."""
        restricted = int(method == "reml")
        within_df = self.counts.sum(axis=1) - len(self.levels)

        def pooled(shares: np.ndarray) -> tuple[np.ndarray, float, float]:
            """The parts' weights, the mean, and the total variance."""
            weight = 1 / (shares @ (1 / self.counts))
            mean = weight @ self.levels / weight.sum()
            used = shares > 0
            squares = (self.squares[used] / shares[used]).sum() + weight @ (self.levels - mean) ** 2
            return weight, mean, squares / (within_df[used].sum() + len(weight) - restricted)

        def deviance(logit: float) -> float:
            shares = scipy.special.expit([logit, -logit])
            weight, _, total = pooled(shares)
            fit = (within_df.sum() + len(weight) - restricted) * np.log(total)
            fit += within_df @ np.log(shares) - np.log(weight).sum()
            return fit + restricted * np.log(weight.sum())

        flat = (self.squares == 0) & (within_df > 0)
        if flat.any():
            # If neither factor varies within parts, the parts' differences are put down to one.
            shares = np.eye(2)[np.argmin(flat)]
        else:
            start = min(np.linspace(-40, 40, 161), key=deviance)
            logit = scipy.optimize.minimize_scalar(
                deviance, bounds=(start - 0.5, start + 0.5), options={"xatol": 1e-9}
            ).x
            shares = scipy.special.expit([logit, -logit])
        weight, mean, total = pooled(shares)
        in_levels = shares[:, None] / self.counts * weight
        df = within_df + (len(weight) - 1) * np.square(in_levels).mean(axis=1)
        in_mean = (1 / self.counts) @ (weight / weight.sum()) ** 2
        return Limit(float(mean), total * shares, np.maximum(df, 1), in_mean)
