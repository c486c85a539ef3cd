"""The crossed likelihood as a cheap function of the ratios of the SDs to sd_residual (ours).

Items and raters are integrated out at the nodes of a box, and interpolated between them. The
means of any parts are then integrated out through their eigenvectors, for every sd_part at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.models.crossed import reml
from bayesirr.models.crossed.box import Box
from bayesirr.models.crossed.likelihood import CrossedData, Sums
from bayesirr.models.given_ratios import LeastSquares
from bayesirr.stan.sampling import Draws

MOST_PARTS = 1000
# Logs of sd_part / sd_residual. Below the first, the likelihood no longer changes.
PART_NODES = np.linspace(-12, 12, 241)
_MOST_CELLS = 4_000_000


class RatioLikelihood:
    """`part` is each rating's part, or all 0, and `part_sizes` counts each part's items."""

    def __init__(self, data: CrossedData, part: np.ndarray, part_sizes: np.ndarray) -> None:
        if len(part_sizes) > MOST_PARTS:
            raise RatingsError(
                f"The items fall into {len(part_sizes):,} weakly linked parts, over the exact "
                f"engine's limit of {MOST_PARTS:,}. Use Stan, or fit each year or field with `by`."
            )
        self.data = data
        self.part = part
        self.names = ["sd_item", "sd_rater", "sd_part"][: 3 if len(part_sizes) else 2]
        # The parts' means average zero over the items, so they are these contrasts times normals.
        self.contrasts = np.empty((1, 0))
        if len(part_sizes):
            self.contrasts = scipy.linalg.null_space(part_sizes[None].astype(float))

        def summed(codes: np.ndarray, values: np.ndarray) -> "scipy.sparse.csr_array":
            """Each part's count at each level, and then the sum of the values there."""
            counts = scipy.sparse.csr_array((np.ones(len(part)), (codes, part)))
            return scipy.sparse.hstack([counts, np.bincount(codes, values)[:, None]], format="csr")

        self._explicit = summed(data.explicit, data.score).toarray()
        self._collapsed = summed(data.collapsed, data.score)
        by_part = summed(part, data.score).toarray()
        self._plain = np.vstack([by_part, np.r_[by_part[:, -1], data.sums.squares]])

    def products(self, step: np.ndarray) -> tuple[float, np.ndarray]:
        """The log determinant, and C'V⁻¹C for the contrasts, the constant and the scores."""
        relative = self.data.relative(step)
        log_determinant, explained = self.data.explained(relative, self._explicit, self._collapsed)
        of_parts = np.column_stack([self.contrasts, np.ones(len(self.contrasts))])
        basis = scipy.linalg.block_diag(of_parts, 1)
        return log_determinant, basis.T @ (self._plain - explained) @ basis

    def first_guess(self) -> tuple[np.ndarray, np.ndarray]:
        """Rough steps and their standard errors, from the scores less their part's mean."""
        data = self.data
        gaps = np.bincount(self.part, data.score) / np.bincount(self.part)
        score = data.score - gaps[self.part]
        by_level = (np.bincount(codes, score)[:, None] for codes in (data.explicit, data.collapsed))
        step = reml.moment_steps(data, Sums(next(by_level), next(by_level), score[None] @ score))
        return step, reml.step_errors(data, step)


@dataclass(frozen=True, eq=False)
class InBox:
    """The likelihood within a box. `log_ratios` are shaped (point, SD), in the order of `names`."""

    whole: RatioLikelihood
    box: Box

    @cached_property
    def _at_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        log_determinant, products = zip(*map(self.whole.products, self.box.nodes), strict=True)
        return np.array(log_determinant), np.array(products)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """Of the four numbers of least squares, shaped (part node, 4, term)."""
        log_determinant, products = self._at_nodes
        spread, directions = np.linalg.eigh(products[:, :-2, :-2])
        constant, score = (directions.mT @ products[:, :-2, -2:]).transpose(2, 0, 1)
        found = []
        for variance in np.exp(2 * PART_NODES) if len(self.whole.names) == 3 else [0.0]:
            growth = variance * spread.clip(0)
            shrink = variance / (1 + growth)
            total = products[:, -2, -2] - (shrink * constant**2).sum(axis=1)
            mean = (products[:, -2, -1] - (shrink * constant * score).sum(axis=1)) / total
            residual = products[:, -1, -1] - (shrink * score**2).sum(axis=1) - total * mean**2
            logs = np.log(np.maximum([total, residual], 1e-300))
            found.append([log_determinant + np.log1p(growth).sum(axis=1), logs[0], mean, logs[1]])
        values = np.reshape(found, (-1, len(products))).T
        return self.box.coefficients(values).reshape(len(found), 4, -1)

    @cached_property
    def _between_part_nodes(self) -> "scipy.interpolate.CubicSpline":
        return scipy.interpolate.CubicSpline(PART_NODES, self._coefficients)

    def _terms(self, log_ratios: np.ndarray) -> np.ndarray:
        data = self.whole.data
        return self.box.terms(np.log1p(data.largest * np.exp(2 * data.by_role(log_ratios[:, :2]))))

    @property
    def batch(self) -> int:
        """How many points can be handled at once."""
        cells = max(4 * len(self.box.nodes), self.whole.contrasts.size, 1000)
        return max(1, _MOST_CELLS // cells)

    def least_squares(self, log_ratios: np.ndarray) -> LeastSquares:
        """With the effects of items, raters and parts integrated out."""
        terms = self._terms(log_ratios)
        if len(self.whole.names) == 2:
            values = self._coefficients[0] @ terms.T
        else:
            nodes, at = np.unique(log_ratios[:, 2].clip(PART_NODES[0]), return_inverse=True)
            values = np.einsum("pvt,pt->vp", self._between_part_nodes(nodes)[at], terms)
        log_determinant, log_total, mean, log_residual = values
        n_ratings = self.whole.data.n_ratings
        return LeastSquares(
            n_ratings, log_determinant, np.exp(log_total), mean, np.exp(log_residual)
        )

    @cached_property
    def _part_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the log of the total weight, and of the contrasts' products over that weight."""
        products = self._at_nodes[1]
        total = products[:, -2, -2]
        shares = (products[:, :-2] / total[:, None, None]).reshape(len(total), -1)
        return (
            self.box.coefficients(np.log(total)).ravel(),
            self.box.coefficients(shares).reshape(-1, len(total)).T,
        )

    def part_means(
        self, log_ratios: np.ndarray, draws: Draws, rng: np.random.Generator
    ) -> np.ndarray:
        """A draw of the parts' means at each point, given its draw of the mean and the SDs."""
        data = self.whole.data
        n = self.whole.contrasts.shape[1]
        terms = self._terms(log_ratios)
        log_total, shares = self._part_coefficients
        products = (np.exp(terms @ log_total)[:, None] * terms @ shares).reshape(-1, n, n + 2)
        mean = (draws["mean"] - data.centre) / data.unit
        pull = data.unit * (products[..., -1] - mean[:, None] * products[..., -2])
        precision = products[..., :n] + np.exp(-2 * log_ratios[:, 2])[:, None, None] * np.eye(n)
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((len(mean), n, 1))
        noisy = pull[..., None] + draws["sd_residual"][:, None, None] * noise
        return np.linalg.solve(precision, noisy)[..., 0] @ self.whole.contrasts.T
