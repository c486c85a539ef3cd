"""Applying a funder's rules to draws of merit: the decision on each item, and the reason for it."""

from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.checks import child_seed
from bayesirr.common.result import amount
from bayesirr.decisions import rules
from bayesirr.decisions.merits import Merits
from bayesirr.decisions.policy import FundingRule

EXCLUDED = "Excluded before the ranking."
UNSCORED = "It has no score, so there is no decision."


def award(merits: Merits, rule: FundingRule, level: float, seed: int) -> pd.DataFrame:
    """The table of merits, with each item's probability of being top and the decision on it."""
    ratings = merits.ratings
    excluded = rule.excluded(ratings)
    items = merits.items(rule.pooled, level, excluded)
    figures = items.loc[ratings.item.names]
    adjusted = figures["adjusted_score"].to_numpy()
    ranking = merits.ranking(rule.pooled, excluded)
    entries = ranking.entries
    costs = rule.item_costs(entries)
    good = _reaches(adjusted, merits, rule)
    good_by_raw_mean = _reaches(figures["raw_mean"].to_numpy(), merits, rule)
    rng = np.random.default_rng(seed)
    # Every item has its lot beforehand, so who wins a tie does not depend on who else is in one.
    lots = np.random.default_rng(child_seed(seed, 0)).random(ratings.n_items)
    parts = []
    for at, limit, n_reserves in zip(
        entries.pools.values(), rule.limits(entries), rule.reserves(entries), strict=True
    ):
        if not len(at):
            continue
        pool = rules.Pool(
            ranking.draws[:, at],
            ranking.raw_rank[at],
            ranking.likeness.take(at),
            limit,
            None if rule.budget is None or costs is None else costs[at],
            good[at],
            good_by_raw_mean[at],
            lots[at],
        )
        if rule.lottery:
            found = rules.by_lottery(pool, rule.lottery == "all", rng)
        else:
            found = rules.by_value(pool) if rule.rule == "value" else rules.by_rank(pool)
        columns = _columns(found, rule, n_reserves, None if costs is None else costs[at])
        if rule.lottery is True:
            columns["rank_lower_50"], columns["rank_upper_50"] = pool.quartiles
        if rule.threshold is not None:
            columns["reaches_threshold"] = pool.good
        columns["reason"] = _reasons(pool, found, rule, adjusted[at], n_reserves)
        parts.append(pd.DataFrame(columns, figures.index[at]))
    decided = pd.concat(parts)
    flags = list(decided.select_dtypes("bool"))
    table = items.join(decided.drop(columns=flags)).join(
        decided[flags].reindex(items.index, fill_value=False)
    )
    table = table.fillna({"decision": "excluded", "reason": EXCLUDED})[[*items, *decided]]
    table = ratings.with_unscored(table, decision="unscored", reason=UNSCORED)
    table.loc[list(excluded), ["decision", "reason"]] = "excluded", EXCLUDED
    whole = [name for name in ("rank", "place") if name in table and table[name].isna().any()]
    return table.astype(dict.fromkeys(whole, "Int64"))


def _reaches(score: np.ndarray, merits: Merits, rule: FundingRule) -> np.ndarray:
    """Whether each score is at least as good as the threshold, but for rounding error."""
    bar = rule.bar(merits.ratings)
    if bar is None:
        return np.ones(len(score), bool)
    return merits.ratings.direction("Funding") * (score - bar) >= -1e-9 * np.ptp(score)


def _reserves(found: rules.Awards, n_reserves: int) -> np.ndarray:
    """The first in the queue who were not paid."""
    return found.queue[~found.funded[found.queue]][:n_reserves]


def _columns(
    found: rules.Awards, rule: FundingRule, n_reserves: int, costs: np.ndarray | None
) -> dict[str, Any]:
    decision = np.select([found.in_lottery, found.funded], ["lottery", "fund"], "reject")
    decision[_reserves(found, n_reserves)] = "reserve"
    columns: dict[str, Any] = {
        "rank": found.rank,
        "probability_top": found.probability_top,
        "decision": decision,
        "funded": found.funded,
        "tied": found.tied,
        "funded_by_raw_mean": found.by_raw_mean,
    }
    if rule.lottery or rule.rule == "value":
        columns["funded_by_ranking"] = found.by_ranking
    if rule.lottery:
        columns["in_lottery"] = found.in_lottery
        columns["chance_funded"] = found.chance_funded.astype(float)
    if costs is not None or not np.isscalar(rule.reserve) or rule.reserve:
        columns["place"] = np.full(len(decision), np.nan)
        columns["place"][found.queue] = np.arange(1, len(found.queue) + 1)
        columns["place"] = pd.array(columns["place"], "Int64")
    if costs is not None:
        columns["cost"] = costs
        columns["running_total"] = np.full(len(decision), np.nan)
        columns["running_total"][found.queue] = np.cumsum(costs[found.queue])
    return columns


def _reasons(
    pool: rules.Pool, found: rules.Awards, rule: FundingRule, adjusted: np.ndarray, n_reserves: int
) -> list[str]:
    """Why each item got its decision, in words that can go to its applicant."""
    n = len(adjusted)
    shared = np.bincount(found.rank)[found.rank] > 1
    unpaid = found.queue[~found.funded[found.queue]]
    left = pool.limit - pool.price[found.funded].sum()
    last_funded = found.rank[found.funded].max(initial=0)
    reserve = {item: place for place, item in enumerate(_reserves(found, n_reserves), 1)}

    def reason(item: int) -> str:
        ranked = f"Ranked {found.rank[item]:,} of {n:,}{' (jointly)' if shared[item] else ''}"
        funded = found.funded[item]
        if not pool.good[item]:
            bar = rule.threshold_in_words()
            if isinstance(rule.threshold, str):
                return f"Its adjusted score does not reach the threshold of {bar}."
            score = _apart(adjusted[item], float(rule.threshold or 0))
            return f"Its adjusted score of {score} does not reach the threshold of {bar}."
        if not pool.limit:
            return f"{ranked}, but there were no awards to give."
        if not pool.affordable[item]:
            return f"{ranked}, but it costs more than the whole budget."
        luck = "won" if funded else "lost"
        if pool.costs is not None and len(unpaid) and item == unpaid[0] and rule.rule == "rank":
            too_dear = f"it costs more than the {amount(round(left, 2))} that was left"
            if not (found.tied[item] or found.in_lottery[item]):
                return f"{ranked}, and next in line, but {too_dear}."
            luck = f"came next in the draw, but {too_dear}"
        if found.in_lottery[item]:
            why = (
                "It reaches the threshold" if rule.lottery == "all" else f"{ranked}, near the line"
            )
            return f"{why}, so it entered the lottery. It {luck}."
        if found.tied[item]:
            return f"Tied with others at the funding line, so lots were drawn. It {luck}."
        if rule.rule == "value" and funded != found.by_ranking[item]:
            if funded:
                return f"{ranked}, and funded as good value for its cost."
            return f"{ranked}, but passed over for cheaper items."
        if rule.rule == "value" and not funded and found.rank[item] < last_funded:
            return f"{ranked}, but passed over for cheaper items."
        if not np.isfinite(pool.limit):
            return "Its adjusted score reaches the threshold."
        if pool.costs is not None and not funded and rule.rule == "rank":
            return f"{ranked}, behind the funding line: spending stopped at an item ahead of it."
        return f"{ranked}, {'ahead of' if funded else 'behind'} the funding line."

    return [
        reason(item)
        + (f" It is number {reserve[item]} on the reserve list." if item in reserve else "")
        for item in range(n)
    ]


def _apart(score: float, bar: float) -> str:
    """A score with enough decimals not to look like the threshold."""
    digits = next((d for d in range(2, 12) if round(score, d) != round(bar, d)), 12)
    return f"{score:,.{digits}f}"
