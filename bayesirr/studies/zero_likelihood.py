"""The likelihood of IRR, with all other parameters integrated out, and its average over a prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import Patterns, Points
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.joint_prior import light_concentration
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.ordinal.likelihood import Integral, score_covariance
from bayesirr.models.priors import BetaIRR

Curve = Callable[[np.ndarray], np.ndarray]

_REACH = 150.0
# A log likelihood this far below its peak adds nothing.
_DROP = 25.0
_N_SHARES = 48


@dataclass(frozen=True, eq=False)
class IrrLikelihood:
    """`curve` gives the log likelihood, up to a constant, at values of the logit of IRR."""

    curve: Curve

    @classmethod
    def one_way(cls, data: OneWayData) -> "IrrLikelihood":
        """With a flat prior on the mean and 1/SD on the total SD, it is REML's own criterion."""
        data.require_disagreement()
        return cls(lambda logit: -0.5 * reml.deviance(data.groups, np.exp(logit), 1))

    @classmethod
    def crossed(cls, ratings: Ratings) -> "IrrLikelihood":
        """The same with rater effects, whose share of the other variance is uniform beforehand."""
        OneWayData.of(ratings.items).require_disagreement()
        data = CrossedData(ratings)
        k = ratings.design.k

        def at(fisher: float) -> float:
            odds = np.expm1(fisher) / k

            def given(logit: float) -> float:
                rater = np.exp(logit)
                found = data.solve(data.by_role(np.array([odds * (1 + rater), rater])))
                prior = logit - 2 * np.log1p(rater)
                return prior - 0.5 * found.deviance(data.n_ratings, 1).item()

            logit, values = _traced(given, np.linspace(-12, 12, 9), 2)
            fine = np.linspace(logit[0], logit[-1], 4000)
            return scipy.special.logsumexp(_smooth(logit, values)(fine))

        fisher, values = _traced(at, _FIRST_FISHER, 2)
        return cls(lambda logit: _smooth(fisher, values)(np.log1p(k * np.exp(logit))))

    @classmethod
    def ordinal(cls, ratings: Ratings) -> "IrrLikelihood":
        """For the ordinal one-way model. Thresholds are integrated by importance sampling."""
        OneWayData.of(ratings.items)
        points = Points.of(ratings.score, 12)
        patterns = Patterns.of(ratings.item.codes, points.codes, len(points.values))
        counts = np.bincount(points.codes)
        alpha = light_concentration(len(counts))
        k = ratings.design.k
        quantiles = np.random.default_rng(0).permuted(
            np.tile((np.arange(_N_SHARES) + 0.5) / _N_SHARES, (len(counts), 1)), axis=1
        )

        def dirichlet(shares: np.ndarray, shapes: np.ndarray) -> np.ndarray:
            constant = scipy.special.gammaln(shapes.sum()) - scipy.special.gammaln(shapes).sum()
            return constant + np.log(shares) @ (shapes - 1)

        def at(fisher: float) -> float:
            ratio = np.sqrt(max(np.expm1(fisher), 1e-12) / k)
            # Scores of one item repeat one another, so they count for less.
            worth = 1 + (k - 1) * 0.7 * ratio**2 / (1 + ratio**2)
            shapes = alpha + counts / worth
            shares = scipy.special.gammaincinv(shapes[:, None], quantiles).T
            shares /= shares.sum(axis=1, keepdims=True)
            cuts = scipy.special.ndtri(shares.cumsum(axis=1)[:, :-1].clip(1e-12, 1 - 1e-12))
            fits = [patterns.n_items @ Integral.of(patterns, ratio, x).log_likelihood for x in cuts]
            weights = dirichlet(shares, np.full(len(counts), alpha)) - dirichlet(shares, shapes)
            return scipy.special.logsumexp(fits + weights)

        fisher, values = _traced(at, _FIRST_FISHER, 2)
        # The prior is on the IRR of the scores as given, and not on the latent one.
        latent = np.sin(np.linspace(0, np.pi / 2, 400))
        on_scores = score_covariance(0.0, latent, points.cuts, points.values)

        def curve(logit: np.ndarray) -> np.ndarray:
            share = np.interp(scipy.special.expit(logit), on_scores / on_scores[-1], latent)
            return _smooth(fisher, values)(np.log1p(k * share / (1 + 1e-12 - share)))

        return cls(curve)

    @cached_property
    def _nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Logits that crowd about the peak, the log of each one's width, and L / L(0) in logs."""
        peak = 0.0
        for reach in (30, 1.5, 0.08):
            trial = peak + np.linspace(-reach, reach, 41)
            peak = trial[
                np.argmax(self.curve(trial) - np.abs(trial) - 2 * np.log1p(np.exp(-np.abs(trial))))
            ]
        even, step = np.linspace(-1, 1, 601, retstep=True)
        reach = np.arcsinh(_REACH / 0.02)
        logit = peak + 0.02 * np.sinh(reach * even)
        values = self.curve(np.r_[-np.inf, logit])
        return logit, np.log(0.02 * reach * step * np.cosh(reach * even)), values[1:] - values[0]

    def log_bayes_factor(self, prior: BetaIRR | np.ndarray) -> float:
        """For IRR = 0 against a Beta prior on IRR, or against any prior given as draws of IRR."""
        logit, log_width, gain = self._nodes
        if isinstance(prior, np.ndarray):
            values = np.interp(scipy.special.logit(prior), logit, gain)
            return float(np.log(len(prior)) - scipy.special.logsumexp(values))
        terms = gain + log_width + prior.a * logit - (prior.a + prior.b) * np.logaddexp(0, logit)
        # Beyond the first node, IRR is as good as zero.
        terms = np.append(terms, prior.a * logit[0] - np.log(prior.a))
        total = terms.max() + np.log(np.exp(terms - terms.max()).sum())
        return float(scipy.special.betaln(prior.a, prior.b) - total)

    def relative(self, irr: np.ndarray) -> np.ndarray:
        """The likelihood at some values of IRR, as a share of its highest."""
        logit, _, gain = self._nodes
        return np.exp(np.interp(scipy.special.logit(irr), logit, gain) - gain.max())


# log(1 + k IRR / (1 − IRR)), in which a log likelihood is nearly a parabola.
_FIRST_FISHER = np.array([0, 0.05, 0.2, 0.5, 1, 1.7, 2.6, 4, 6, 9, 13])


def _traced(
    function: Callable[[float], float], nodes: np.ndarray, n_passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """A costly log density at some nodes, and at more between those that are near its peak."""
    values = np.array([function(x) for x in nodes])
    for _ in range(n_passes):
        near = np.maximum(values[1:], values[:-1]) > values.max() - _DROP / 5
        added = ((nodes[1:] + nodes[:-1]) / 2)[near]
        order = np.argsort(np.r_[nodes, added])
        values = np.r_[values, [function(x) for x in added]][order]
        nodes = np.r_[nodes, added][order]
    return nodes, values


def _smooth(nodes: np.ndarray, values: np.ndarray) -> Curve:
    spline = scipy.interpolate.CubicSpline(nodes, values)
    return lambda x: spline(np.clip(x, nodes[0], nodes[-1]))
