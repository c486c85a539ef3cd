"""Rough estimates that centre and scale the coordinates in which `panel.stan` is sampled.

They come from treating normal scores as continuous. They change how fast the sampler mixes,
and never the posterior. Only `carrying` does that, by bringing in what other panels showed.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy

from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.panel.layout import NONREADER, POST, PRE, Layout
from bayesirr.models.panel.prior import DEFAULTS, point_counts

# What one later score adds to the precision of a merit, roughly.
_LATER_PRECISION = 0.25
# A stage's Dirichlet parameters rise and fall together, so one coordinate moves them all.
_MOVES_WITH = {
    "post_own": "post_other",
    "post_discussion": "post_other",
    "nonreader_discussion": "nonreader_reader",
}


def used_parameters(layout: Layout) -> list[str]:
    """The shared parameters that this design informs."""
    used = ["sd_rater", "sd_residual"]
    if len(layout.parts):
        used += ["sd_part"]
    if layout.n_panels > 1:
        used += ["sd_shift", "sd_stretch", "sd_gap"] if len(layout.points) > 2 else ["sd_shift"]
    if layout.has(POST):
        used += ["sd_post", "post_own", "post_discussion", "post_other"]
    if layout.has(NONREADER):
        used += ["sd_nonreader", "nonreader_discussion", "nonreader_reader"]
    return used + (["rater_mean"] if layout.discussed.any() else [])


@dataclass(frozen=True)
class Placement:
    """What is shared between panels. Variances are shares of a pre-score's total variance."""

    shares: np.ndarray
    var_item: float = 0
    var_noise: float = 0
    ratio_width: float = 0
    ratio_size: float = 0
    centre: np.ndarray = field(default_factory=lambda: np.empty(0))
    basis: np.ndarray = field(default_factory=lambda: np.empty(0))
    carried: bool = False

    @property
    def cuts(self) -> np.ndarray:
        """Thresholds on a standard normal."""
        return scipy.special.ndtri(np.cumsum(self.shares)[:-1])

    @property
    def normal_scores(self) -> np.ndarray:
        """The mean of a standard normal within each category."""
        return -np.diff(np.r_[0, np.exp(-(self.cuts**2) / 2), 0]) / np.sqrt(2 * np.pi) / self.shares

    @classmethod
    def of(cls, layout: Layout) -> "Placement":
        """Place every shared parameter that the design informs, and fix the others."""
        counts = point_counts(layout)
        draft = cls(counts / counts.sum())
        item, score = draft._pre_scores(layout)
        size = np.maximum(np.bincount(item), 1)
        spare = len(score) - len(np.unique(item))
        within = np.sum((score - (np.bincount(item, score) / size)[item]) ** 2) / spare
        noise = float(np.clip(within, 0.02, 0.9))
        draft = replace(draft, var_item=max(0.95 - noise, 0.08), var_noise=noise)

        guess, precision = draft.rater_evidence(layout)
        load = layout.rater_load[layout.rater_load > 1]
        ratio_size = float(load.mean()) if len(load) else 1.0
        pairs = np.sum(load * (load - 1.0)) / ratio_size**2
        error = min(np.sqrt(2 / max(pairs, 1e-9) * (1 + 1 / ratio_size)), 1.5)
        excess = np.mean(guess**2 * precision) if len(load) else 2.0
        ratio_centre, ratio_width = ratio_coordinates(np.log(max(excess, 0.7)), error)

        n_post = np.sum(layout.stage == POST) + 10
        n_later = layout.discussed.sum() + 5
        panel_error = 10 / np.sqrt(layout.n_panels)
        above = np.cumsum(counts[::-1])[::-1][1:]
        places = {
            "sd_rater": (ratio_centre, 1.5),
            "sd_residual": (
                0.5 * np.log(noise / draft.var_item),
                min(np.sqrt(0.5 / layout.n_items + 0.5 / spare) / (1 - noise), 0.5),
            ),
            "sd_part": (8.0, 7.0),
            "sd_shift": (4.0, min(panel_error, 4)),
            "sd_stretch": (1.5, min(panel_error, 2.5)),
            "sd_gap": (1.5, min(panel_error, 2.0)),
            "sd_post": (np.log(0.25), min(5 / np.sqrt(n_post), 0.4)),
            "sd_nonreader": (np.log(0.25), min(1.5 / np.sqrt(n_later), 0.4)),
            "post_own": (0.0, 2 / np.sqrt(n_post)),
            "post_discussion": (-0.7, 3 / np.sqrt(n_post)),
            "post_other": (-0.7, 3 / np.sqrt(n_post)),
            "nonreader_discussion": (-0.7, 1.5 / np.sqrt(n_later)),
            "nonreader_reader": (-0.7, 1 / np.sqrt(n_later)),
            "rater_mean": (0.0, 0.7 / np.sqrt(n_later)),
        }
        centres, spreads = zip(*(places[name] for name in DEFAULTS), strict=True)
        centre = np.r_[centres, np.log(counts[:-1] / above)]
        basis = np.diag(np.r_[spreads, np.sqrt(1.5 / counts[:-1] + 1.5 / above)])
        at = list(DEFAULTS).index
        for name, leader in _MOVES_WITH.items():
            basis[at(name), at(leader)] = spreads[at(leader)]
        free = np.r_[np.isin(list(DEFAULTS), used_parameters(layout)), np.ones(len(above), bool)]
        draft = replace(draft, ratio_width=ratio_width, ratio_size=ratio_size)
        return replace(draft, centre=centre, basis=basis[:, free])

    def _pre_scores(self, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """Each pre-score's item and normal score."""
        pre = layout.rows(PRE)
        return layout.item[pre], self.normal_scores[layout.category[pre]]

    def carrying(self, centre: np.ndarray, basis: np.ndarray) -> "Placement":
        """The same, with a normal distribution of the shared parameters in place of their prior."""
        return replace(self, centre=centre, basis=basis, carried=True)

    def rater_evidence(self, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """Each repeated rater's mean gap from what other readers predict, and its precision."""
        item, score = self._pre_scores(layout)
        rater = layout.rater[layout.rows(PRE)]
        panel = layout.item_panel[item]
        score = score - (np.bincount(panel, score) / (np.bincount(panel) + 30))[panel]
        posterior = 1 / (1 / self.var_item + (np.bincount(item)[item] - 1) / self.var_noise)
        gap = score - posterior * (np.bincount(item, score)[item] - score) / self.var_noise
        weight = 1 / (posterior + self.var_noise)
        repeated = layout.rater_load > 1
        precision = np.bincount(rater, weight, len(repeated))[repeated]
        return np.bincount(rater, weight * gap, len(repeated))[repeated] / precision, precision

    def stan_data(self, layout: Layout) -> dict[str, Any]:
        """The part of the data block that places the coordinates."""
        guess, precision = self.rater_evidence(layout)
        lone = layout.rater_load[layout.rater[layout.rows(PRE)]] == 1
        return {
            "n_free": self.basis.shape[1],
            "shared_centre": self.centre,
            "shared_basis": self.basis,
            "carried": int(self.carried),
            "ratio_width": self.ratio_width,
            "ratio_size": self.ratio_size,
            "rater_guess": guess,
            "rater_precision": precision,
            "rounding": max(0.0, 1 - self.shares @ self.normal_scores**2),
            "lone_share": lone.mean() if len(lone) else 0,
            **self._panels(layout),
            **self._merits(layout),
        }

    def _panels(self, layout: Layout) -> dict[str, Any]:
        n = layout.n_panels
        item, score = self._pre_scores(layout)
        panel = layout.item_panel[item]
        n_pre = np.maximum(np.bincount(panel, minlength=n), 1)
        n_items = np.bincount(layout.item_panel)
        mean = np.bincount(panel, score, n) / n_pre
        variance = (np.bincount(panel, (score - mean[panel]) ** 2, n) + 2) / (n_pre + 1)
        counts = np.zeros((len(self.shares), n))
        weight = np.where(layout.stage == PRE, 1, 0.5)
        np.add.at(counts, (layout.category, layout.item_panel[layout.item]), weight)
        return {
            "shift_guess": -mean,
            "shift_precision": 1 / (self.var_item / n_items + self.var_noise / n_pre),
            "stretch_guess": -0.5 * np.log(variance / (self.shares @ self.normal_scores**2)),
            "stretch_precision": 0.8 * n_pre * min(1, (len(self.shares) - 2) / 4),
            "gap_precision": 0.7 * counts[1:-1].T.ravel(),
        }

    def _merits(self, layout: Layout) -> dict[str, Any]:
        """Each merit's guess: a weighted mean of its scores' latent centres, less rater effects."""
        n_cuts = len(self.cuts)
        n_panels = layout.n_panels
        item = layout.item
        pre = layout.stage == PRE
        weight = np.where(pre, self.var_item / self.var_noise, _LATER_PRECISION)
        later = np.bincount(item, weight * ~pre)
        weight = weight / np.bincount(item, weight)[item]
        near = [np.clip(layout.category + step, 0, n_cuts - 1) for step in (-1, 0)]
        beyond = self.normal_scores[layout.category] - (self.cuts[near[0]] + self.cuts[near[1]]) / 2
        repeated = layout.rater_load > 1
        n_thresholds = n_panels * n_cuts
        entries = [
            *((cut * n_panels + layout.item_panel[item], weight / 2) for cut in near),
            (np.full_like(item, n_thresholds), weight * beyond),
            (np.full_like(item, n_thresholds + 1), weight * ~pre),
            (
                n_thresholds + 1 + np.cumsum(repeated)[layout.rater],
                -weight * (pre & repeated[layout.rater]),
            ),
        ]
        columns, values = (np.concatenate(part) for part in zip(*entries, strict=True))
        matrix = scipy.sparse.csr_array((values, (np.tile(item, len(entries)), columns)))
        matrix.eliminate_zeros()
        return {
            "n_guess": matrix.nnz,
            "guess_weight": matrix.data,
            "guess_column": matrix.indices + 1,
            "guess_start": matrix.indptr + 1,
            "merit_readers": np.bincount(item, pre),
            "merit_later": later,
        }
