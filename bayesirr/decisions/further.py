"""Where one more review is most likely to change a decision, and who should give it (our method).

Merits and severities are treated as jointly normal. A new score then moves an item's estimate by a
normal amount, whose SD is the item's covariance with that score over the score's SD.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.data.cells import as_text
from bayesirr.data.lists import conflict_pairs, known_labels
from bayesirr.data.parts import Parts
from bayesirr.decisions.merits import Merits
from bayesirr.decisions.policy import FundingRule

_MOST_DRAWS = 2000


def next_reviews(
    merits: Merits, rule: FundingRule, table: pd.DataFrame, n: int, conflicts: Any, max_load: Any
) -> pd.DataFrame:
    """The table of `Funding.next_reviews`, from the decision's."""
    n = checks.whole("n", n)
    ratings = merits.ratings
    table = table.loc[ratings.item.names]
    pool = merits.ranking(rule.pooled, rule.excluded(ratings)).entries.pool
    step = max(1, len(merits.draws) // _MOST_DRAWS)
    draws = merits.compared(rule.pooled)
    distance = _distances(merits, rule, table, pool, draws.mean(axis=0))
    # What all of a pool's items share cannot change their order.
    gaps = (draws[::step] - draws.mean(axis=0)).astype(float)
    if rule.threshold is None:
        gaps -= pd.DataFrame(gaps.T).groupby(pool).transform("mean").to_numpy().T
    variance = merits.likeness.averaged(gaps.var(axis=0))
    move = variance / np.sqrt(variance + merits.noise**2)
    z = distance / move
    # The merit that is gained on average, so that a coin toss between equals does not come first.
    gain = move * (
        np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - np.minimum(z, 1e3) * scipy.special.ndtr(-z)
    )
    order = np.lexsort([z, -gain])
    chosen = order[np.isfinite(distance[order])][:n]

    staff = _Staff(merits, pool, conflicts, max_load)
    rows = []
    for item in chosen:
        free = staff.free_for(item)
        moves = _moves(merits, gaps[:, item], free, step)
        at = staff.choose(item, free, moves)
        rows.append(
            {
                "item": ratings.item.names[item],
                "rater": None if at is None else merits.readers[free[at]],
                "probability_change": scipy.special.ndtr(
                    -distance[item] / (move[item] if at is None else moves[at])
                ),
                "links_parts": at is not None and bool(staff.links(item)[free[at]]),
                "decision": table["decision"].iloc[item],
            }
        )
    columns = ["item", "rater", "probability_change", "links_parts", "decision"]
    found = pd.DataFrame(rows, columns=columns)
    return found.sort_values(
        "probability_change", ascending=False, kind="stable", ignore_index=True
    )


def _distances(
    merits: Merits, rule: FundingRule, table: pd.DataFrame, pool: np.ndarray, merit: np.ndarray
) -> np.ndarray:
    """How far each item's merit must move to change sides. It is infinite if none would do."""
    competing = table["rank"].notna().to_numpy()
    if "place" in table and rule.threshold is None:
        competing = table["place"].notna().to_numpy()
    inside = table.get("funded_by_ranking", table["funded"]).to_numpy()
    over_bar = np.full(len(table), np.inf)
    if (bar := rule.bar(merits.ratings)) is not None:
        score = table["adjusted_score"].to_numpy()
        slope = np.std(score) / np.std(merit)
        over_bar = merits.ratings.direction("Funding") * (score - bar) / slope
    if rule.lottery == "all":
        return np.where(competing, np.abs(over_bar), np.inf)
    waiting = competing & ~inside & (over_bar >= 0)
    by_pool = pd.Series(merit).where
    best_waiting = by_pool(waiting, -np.inf).groupby(pool).transform("max").to_numpy()
    worst_inside = by_pool(inside, np.inf).groupby(pool).transform("min").to_numpy()
    # Where nobody good enough is waiting, the threshold is all that keeps an item out.
    to_pass = np.where(np.isfinite(best_waiting), worst_inside - merit, -np.inf)
    distance = np.where(
        inside, np.minimum(merit - best_waiting, over_bar), np.maximum(to_pass, -over_bar)
    )
    return np.where(competing, np.maximum(distance, 0), np.inf)


def _moves(merits: Merits, gap: np.ndarray, readers: np.ndarray, step: int) -> np.ndarray:
    """The SD of the change in an item's estimate, after a score from each of these readers."""
    score = np.tile(gap[:, None], len(readers))
    if merits.severity is not None:
        score = score - merits.severity[::step, readers]
    covariance = gap @ (score - score.mean(axis=0)) / len(gap)
    return np.maximum(covariance, 1e-12 * gap.var()) / np.sqrt(score.var(axis=0) + merits.noise**2)


class _Staff:
    """The readers who could be asked, and what they have been asked so far."""

    def __init__(self, merits: Merits, pool: np.ndarray, conflicts: Any, max_load: Any) -> None:
        ratings = merits.ratings
        readers = merits.readers
        self.pool = pool
        self.extra = np.zeros(len(readers))
        self.item = ratings.item.codes
        self.reader = np.full(len(ratings), -1)
        if ratings.rater is not None:
            self.reader = readers.get_indexer(ratings.rater.names)[ratings.rater.codes]
        self.read = ratings.in_stage("pre") & (self.reader >= 0)
        self.load = np.bincount(self.reader[self.read], minlength=len(readers))
        self.most = _most_extra(max_load, readers)
        items = pd.Index(ratings.item.names)
        everyone = readers if ratings.rater is None else ratings.rater.names
        self.barred: dict[int, list[int]] = {}
        pairs: list[Any] = list(ratings.account.declined)
        if conflicts is not None:
            pairs += conflict_pairs(conflicts, [*items, *ratings.account.unscored], everyone)
        for item, rater in pairs:
            if item in items and rater in readers:
                self.barred.setdefault(items.get_loc(item), []).append(readers.get_loc(rater))
        self.part = np.zeros(len(items), int)
        if self.read.any():
            parts = Parts.of(
                self.item[self.read], self.reader[self.read], np.zeros(len(items), int)
            )
            self.part = parts.of_item if len(parts) else ratings.design.components
        # A reader belongs to the part in which they read most.
        seats = Counter(zip(self.reader[self.read], self.part[self.item[self.read]], strict=True))
        self.home = np.zeros(len(readers), int)
        for (reader, part), _ in reversed(seats.most_common()):
            self.home[reader] = part

    def free_for(self, item: int) -> np.ndarray:
        """The readers of the item's pool who have not scored it, have no conflict and have room."""
        colleagues = self.reader[self.read & (self.pool[self.item] == self.pool[item])]
        free = np.setdiff1d(
            colleagues, [*self.reader[self.item == item], *self.barred.get(item, [])]
        )
        return free[self.extra[free] < self.most[free]]

    def links(self, item: int) -> np.ndarray:
        """Whether each reader is from another part of the design than the item."""
        return self.home != self.part[item]

    def choose(self, item: int, free: np.ndarray, moves: np.ndarray) -> int | None:
        """Who has been asked least; then a link; then the best known; then the lightest load."""
        if not len(free):
            return None
        telling = np.round(moves / moves.max(), 1)
        at = np.lexsort([self.load[free], -telling, ~self.links(item)[free], self.extra[free]])[0]
        self.extra[free[at]] += 1
        return int(at)


def _most_extra(max_load: Any, readers: pd.Index) -> np.ndarray:
    """The most extra reviews that each reader will take."""
    if not isinstance(max_load, Mapping | pd.Series):
        most = np.inf if max_load is None else checks.whole("max_load", max_load)
        return np.full(len(readers), most)
    known_labels("max_load", max_load.keys(), readers, "rater")
    limits = {as_text(name): checks.whole("max_load", x, least=0) for name, x in max_load.items()}
    return np.array([limits.get(name, np.inf) for name in readers])
