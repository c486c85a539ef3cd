"""From draws of merit to a list to fund."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.result import Printout, Result, marked, percent
from bayesirr.data.cells import as_text, read_labels
from bayesirr.data.order import item_numbers
from bayesirr.data.ratings import Ratings
from bayesirr.decisions import rules
from bayesirr.decisions.merits import Merits
from bayesirr.decisions.ranks import Entries, Ranking

_SPENDING = {
    "rank": "spent going down the ranking until the next item costs more than is left",
    "value": "spent to maximise the expected number of truly top items, which favours cheap ones",
}


@dataclass(frozen=True)
class FundingRule:
    """How much there is to give, and how. See `Fit.decide`."""

    n_awards: int | Mapping[str, int] | None = None
    share: float | Mapping[str, float] | None = None
    budget: float | Mapping[str, float] | None = None
    costs: str | Mapping[str, float] | pd.Series | None = None
    rule: str = "rank"
    lottery: bool = False
    pooled: bool = False

    def __post_init__(self) -> None:
        if sum(x is not None for x in (self.n_awards, self.share, self.budget)) != 1:
            raise RatingsError("Give exactly one of `n_awards`, `share` and `budget`.")
        if (self.budget is None) != (self.costs is None):
            raise RatingsError("`budget` and `costs` go together. Give both, or neither.")
        checks.choice("rule", self.rule, list(_SPENDING))
        if self.rule == "value" and self.budget is None:
            raise RatingsError("The value rule weighs costs. Give `budget` and `costs`.")
        if self.lottery and self.budget is not None:
            raise RatingsError("The lottery fills a number of places. Give `n_awards` or `share`.")

    def check(self, ratings: Ratings) -> None:
        """Refuse a rule that does not suit the round, before minutes are spent on a fit."""
        ratings.direction("Funding")
        self.amounts(Entries(ratings, self.pooled))
        self.item_costs(ratings)

    def amounts(self, entries: Entries) -> dict[str, Any]:
        """Each pool's number of awards, or its budget."""
        sizes = {pool: len(items) for pool, items in entries.pools.items()}
        name = next(
            name for name in ("n_awards", "share", "budget") if getattr(self, name) is not None
        )
        given = getattr(self, name)
        if not isinstance(given, Mapping | pd.Series):
            values = dict.fromkeys(sizes, given)
        elif self.pooled:
            raise RatingsError(f"With `pooled`, `{name}` is one number for the whole round.")
        else:
            values = _by_label(name, given, list(sizes), "panel")
        if name == "budget":
            return {pool: checks.at_least(name, values[pool], 0) for pool in sizes}
        if name == "share":
            shares = {pool: checks.share(name, values[pool], zero=True, one=True) for pool in sizes}
            return {pool: int(shares[pool] * size + 0.5 + 1e-9) for pool, size in sizes.items()}
        awards = {pool: checks.whole(name, values[pool], least=0) for pool in sizes}
        if all(awards[pool] > size for pool, size in sizes.items()):
            raise RatingsError(
                "`n_awards` is more than the items in "
                f"{'the round' if len(sizes) == 1 else 'any panel'} "
                f"(at most {max(sizes.values()):,}). It counts awards in each "
                "panel, unless `pooled`."
            )
        return {pool: min(awards[pool], size) for pool, size in sizes.items()}

    def item_costs(self, ratings: Ratings) -> np.ndarray | None:
        """Each item's cost, if there is a budget."""
        if self.costs is None:
            return None
        if isinstance(self.costs, str):
            values = item_numbers(ratings, self.costs, money=True).tolist()
        elif isinstance(self.costs, Mapping | pd.Series):
            values = list(_by_label("costs", self.costs, list(ratings.item.names), None).values())
        else:
            raise RatingsError("`costs` must name a column, or map each item's label to its cost.")
        pairs = zip(ratings.item.names, values, strict=True)
        return np.array([checks.at_least(f"costs['{item}']", cost, 0) for item, cost in pairs])

    def __str__(self) -> str:
        where = "over all panels together" if self.pooled else "in each panel"
        if self.budget is not None:
            amount = (
                "the given budget"
                if isinstance(self.budget, Mapping | pd.Series)
                else f"a budget of {self.budget:,.10g}"
            )
            return f"{amount} {where}, {_SPENDING[self.rule]}"
        if isinstance(self.n_awards, int):
            amount = counted(self.n_awards, "award")
        else:
            amount = (
                f"the top {percent(self.share)}"
                if isinstance(self.share, int | float)
                else "the given number of awards"
            )
        how = (
            "with a lottery among those on the funding line"
            if self.lottery
            else "to those most likely to be truly top"
        )
        return f"{amount} {where}, {how}"


def _by_label(name: str, given: Any, labels: list[str], closed: str | None) -> dict[str, Any]:
    """The values for `labels`, in order. With `closed`, other labels are a mistake."""
    values = {as_text(label): value for label, value in given.items()}
    if len(values) < len(given):
        raise RatingsError(f"`{name}` gives some label more than once. Give each once.")
    if absent := [label for label in labels if label not in values]:
        raise RatingsError(f"`{name}` has no value for {quoted(absent)}. Add them.")
    if closed and (unknown := sorted(set(values) - set(labels))):
        raise RatingsError(f"`{name}` names {quoted(unknown)}, but there is no such {closed}.")
    return {label: values[label] for label in labels}


def award(ranking: Ranking, rule: FundingRule, seed: int) -> pd.DataFrame:
    """Each item's probability of being top, and the decision on it."""
    entries = ranking.entries
    amounts = rule.amounts(entries)
    costs = rule.item_costs(entries.ratings)
    rng = np.random.default_rng(seed)
    parts = []
    for name, items in entries.pools.items():
        pool = rules.Pool(
            ranking.draws[:, items], ranking.raw_rank[items], ranking.likeness.take(items)
        )
        if costs is not None:
            spend = rules.by_value if rule.rule == "value" else rules.by_rank
            parts.append(spend(pool, costs[items], amounts[name], rng))
        elif rule.lottery:
            parts.append(rules.by_lottery(pool, amounts[name], rng))
        else:
            parts.append(rules.by_count(pool, amounts[name], rng))
    order = np.argsort(np.concatenate(list(entries.pools.values())))

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])[order]

    funded = joined("funded")
    columns = {
        "probability_top": joined("probability_top"),
        "decision": np.select([joined("in_lottery"), funded], ["lottery", "fund"], "reject"),
        "funded": funded,
        "funded_by_raw_mean": joined("by_raw_mean"),
    }
    if rule.lottery or rule.rule == "value":
        columns["funded_by_ranking"] = joined("by_ranking")
    if rule.lottery:
        columns["chance_funded"] = joined("chance_funded").astype(float)
    if costs is not None:
        columns["cost"] = costs
    return pd.DataFrame(columns, pd.Index(entries.ratings.item.names, name="item"))


def comparison(table: pd.DataFrame) -> dict[str, float]:
    """What the model changes against raw means, and what a lottery or the value rule adds."""
    top = table["probability_top"]
    raw = table["funded_by_raw_mean"]
    ranking = table.get("funded_by_ranking", table["funded"])
    chance = table.get("chance_funded", table["funded"])
    changed = int((ranking & ~raw).sum())
    return {
        "n_funded": int(table["funded"].sum()),
        "n_funded_by_ranking": int(ranking.sum()),
        "n_funded_by_raw_mean": int(raw.sum()),
        "n_changed": changed,
        "share_changed": changed / max(int(ranking.sum()), 1),
        "n_moved": float(chance[~ranking].sum()),
        "expected_top": float((top * chance).sum()),
        "expected_top_by_ranking": float((top * ranking).sum()),
        "expected_top_by_raw_mean": float((top * raw).sum()),
    }


@dataclass(frozen=True, repr=False, eq=False)
class Funding(Result):
    """A funding decision. `funded` is the outcome, after any lottery has been drawn."""

    table: pd.DataFrame
    rule: str
    pooled: bool
    lottery: bool
    level: float
    seed: int
    basis: str
    pooling: str
    _alert: str

    @classmethod
    def decided(
        cls, merits: Merits, rule: FundingRule, level: float, seed: int, basis: str, alert: str
    ) -> "Funding":
        """Apply a rule to draws of merit from the model that `basis` names."""
        awards = award(merits.ranking(rule.pooled), rule, seed)
        table = merits.items(rule.pooled, level).join(awards)
        table = marked(merits.ratings.with_unscored(table, decision="unscored"), alert)
        table.attrs = comparison(table) | {
            "n_items": len(table),
            "rule": str(rule),
            "pooled": rule.pooled,
            "lottery": rule.lottery,
            "level": level,
            "seed": seed,
            "basis": basis,
            "pooling": merits.pooling,
            "alert": alert,
        }
        return cls.of(table)

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Funding":
        """The decision behind a whole table from `Fit.fund`, which carries its settings."""
        if table.attrs.get("n_items") != len(table) or "probability_top" not in table:
            raise RatingsError(
                "Pass a result, or the whole table of `fund`, and not another table."
            )
        settings = ("rule", "pooled", "lottery", "level", "seed", "basis", "pooling", "alert")
        # The user may have sorted the table since.
        panel = read_labels(table["panel"].to_numpy()).sorted().codes
        keys = (
            [table["expected_rank"]] if table.attrs["pooled"] else [table["expected_rank"], panel]
        )
        keys.append(table["decision"] == "unscored")
        return cls(table.iloc[np.lexsort(keys)], *(table.attrs[name] for name in settings))

    @property
    def alert(self) -> str:
        return self._alert

    @property
    def scored(self) -> pd.DataFrame:
        """The table without the items that have no score."""
        return self.table[self.table["decision"] != "unscored"]

    @property
    def comparison(self) -> dict[str, float]:
        """Counts against funding by raw mean, and the expected truly top items under each."""
        return comparison(self.table)

    def by_panel(self) -> pd.DataFrame:
        """The comparison for each panel."""
        rows = {name: comparison(part) for name, part in self.scored.groupby("panel", sort=False)}
        return self._marked(pd.DataFrame.from_dict(rows, orient="index").rename_axis("panel"))

    def lines(self) -> pd.Series:
        """Each panel's funding line: midway between the last funded expected rank and the next.

        It is NaN where the decisions do not follow expected rank, as under the value rule.
        """

        def line(pool: pd.DataFrame) -> float:
            places = np.r_[0, np.sort(pool["expected_rank"]), len(pool) + 1]
            n_funded = pool["funded"].sum()
            by_rank = pool.sort_values("expected_rank")["decision"]
            if not by_rank.map({"fund": 0, "lottery": 1, "reject": 2}).is_monotonic_increasing:
                return np.nan
            return places[n_funded : n_funded + 2].mean()

        panels = self.scored.groupby("panel", sort=False)
        return pd.Series({name: line(self.scored if self.pooled else x) for name, x in panels})

    @property
    def outcome(self) -> str:
        """How many were funded, rejected and drawn, in words."""
        counts = self.table["decision"].value_counts()
        outright = counts.get("fund", 0)
        rejected = f"{counts.get('reject', 0):,} rejected"
        if "lottery" not in counts:
            return f"{outright:,} funded, {rejected}"
        winners = self.table["funded"].sum() - outright
        return (
            f"{outright:,} funded outright, {rejected}, and {counts['lottery']:,} in the lottery, "
            f"of which {winners:,} won (seed {self.seed})"
        )

    @property
    def passed_over(self) -> pd.Index:
        """The rejected items that rank ahead of one that is funded, best first."""
        table = self.scored
        funded_ranks = table["expected_rank"].where(table["funded"])
        last = funded_ranks.max()
        if not self.pooled:
            last = funded_ranks.groupby(table["panel"]).transform("max")
        return table.index[(table["decision"] == "reject") & (table["expected_rank"] < last)]

    @property
    def reading(self) -> str:
        """The model's effect on the list, and apart from it that of a lottery or the value rule."""
        found = self.comparison
        adjustment = (
            f"by raw mean would pass over {found['n_changed']:,} of the "
            f"{counted(int(found['n_funded_by_ranking']), 'item')} that the model's ranking funds "
            f"({percent(found['share_changed'], 0)}). The expected number of truly top items is "
            f"{found['expected_top_by_ranking']:.1f} by that ranking, against "
            f"{found['expected_top_by_raw_mean']:.1f} by raw mean."
        )
        if found["n_funded_by_raw_mean"] != found["n_funded_by_ranking"]:
            by_raw_mean = counted(int(found["n_funded_by_raw_mean"]), "item")
            adjustment += f" By raw mean the money reaches {by_raw_mean}, so costs affect that gap."
        if self.lottery:
            return (
                f"With no lottery, funding {adjustment} On average over its draws, the lottery "
                f"then moves {found['n_moved']:.1f} of the awards, and funds "
                f"{found['expected_top']:.1f} truly top items."
            )
        if "funded_by_ranking" in self.table:
            return (
                f"Going down the ranks, funding {adjustment} The value rule funds "
                f"{found['n_funded']:,}, of which {found['expected_top']:.1f} are expected to be "
                "truly top. Any gain over the ranking comes from the costs."
            )
        return f"Funding {adjustment}"

    def printout(self) -> Printout:
        table = self.scored
        facts = {"Model": self.basis, "Rule": self.rule, "Outcome": self.outcome}
        if len(unscored := self.table.index.difference(table.index)):
            facts["Not decided"] = f"{quoted(unscored, most=20)}, for want of any score"
        shown = ["panel", "raw_mean", "raw_rank", "expected_rank", "probability_top", "decision"]
        notes = []
        if (table["decision"] == "lottery").any():
            shown.append("funded")
            if not self.lottery:
                notes.append(
                    "The scores cannot tell the items on the line apart, so they drew lots."
                )
        if "cost" in table:
            shown.append("cost")
            facts["Spent"] = f"{table['cost'][table['funded']].sum():,.10g}"
            if len(passed := self.passed_over):
                facts["Passed over"] = f"{quoted(passed, most=len(passed))}, for cheaper items"
        if self.pooled and table["panel"].nunique() > 1:
            notes.append(self.pooling)
        return Printout(
            "Funding decision",
            facts,
            {"Items funded or in the lottery": table.loc[table["decision"] != "reject", shown]},
            self.reading,
            notes,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"funding": self.table, "funding_by_panel": self.by_panel()}
