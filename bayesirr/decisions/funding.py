"""A funding decision, and what it says against funding by raw mean."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.result import Printout, Result, amount, marked, percent
from bayesirr.data.cells import read_labels
from bayesirr.data.lists import known_labels
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.awards import award
from bayesirr.decisions.explanation import Explainer, Explanation
from bayesirr.decisions.further import next_reviews
from bayesirr.decisions.merits import Merits, Pooled
from bayesirr.decisions.policy import FundingRule
from bayesirr.decisions.sheets import decision_sheets

OTHER_POOLING = "funded_by_other_pooling"


def seed_of_round(ratings: Ratings) -> int:
    """A seed that the items' labels and scores fix, so that refitting cannot redraw a tie."""
    item = ratings.item.sorted()
    standing = ratings.direction("Funding") * ratings.score
    steps = np.sign(np.diff(standing[np.lexsort([standing, item.codes])])).astype(int).tolist()
    return zlib.crc32(repr([item.names.tolist(), steps]).encode()) // 2


def _by_ranking(table: pd.DataFrame) -> pd.Series:
    return table.get("funded_by_ranking", table["funded"])


def comparison(table: pd.DataFrame) -> dict[str, float]:
    """What the model changes against raw means, and what a lottery or the value rule adds."""
    top = table["probability_top"]
    raw = table["funded_by_raw_mean"]
    ranking = _by_ranking(table)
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
    pooled: Pooled
    lottery: bool | str
    level: float
    seed: int
    basis: str
    pooling: str
    _alert: str
    notes: tuple[str, ...] = ()
    _source: tuple[Callable[[], Merits], FundingRule] | None = None

    @classmethod
    def decided(
        cls,
        source: Callable[[], Merits],
        rule: FundingRule,
        *,
        level: float,
        seed: int,
        basis: str,
        alert: str,
        notes: list[str],
    ) -> "Funding":
        """Apply a rule to draws of merit from the model that `basis` names."""
        merits = source()
        table = award(merits, rule, level, seed)
        if rule.pooled and merits.on_one_scale:
            other = replace(rule, pooled="scores" if rule.pooled is True else True)
            table.insert(
                len(table.columns) - 1,
                OTHER_POOLING,
                _by_ranking(award(merits, other, level, seed)),
            )
        table = marked(table, alert)
        table.attrs = comparison(table) | {
            "n_items": len(table),
            "rule": rule.in_words(merits.ratings.has_panels),
            "pooled": rule.pooled,
            "lottery": rule.lottery,
            "level": level,
            "seed": seed,
            "basis": basis,
            "pooling": merits.pooling(rule.pooled),
            "alert": alert,
        }
        return replace(cls.of(table), notes=tuple(notes), _source=(source, rule))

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
        keys.append(table["expected_rank"].isna())
        return cls(table.iloc[np.lexsort(keys)], *(table.attrs[name] for name in settings))

    @property
    def alert(self) -> str:
        return self._alert

    @property
    def scored(self) -> pd.DataFrame:
        """The table without the items that are excluded or have no score."""
        return self.table[self.table["expected_rank"].notna()]

    def _merits_and_rule(self) -> tuple[Merits, FundingRule]:
        if self._source is None:
            raise RatingsError("This needs the fit's draws. Use the result of `decide`.")
        return self._source[0](), self._source[1]

    def explain(self, item: Any) -> Explanation:
        """The decision on one item, for its applicant, with no reviewer or other item named.

        Returns
        -------
        Explanation
            A `paragraph`, and a `table` that goes from the scores to the funding line.

        Examples
        --------
        >>> bi.fit_irr(ratings, engine="exact").decide(n_awards=5).explain(ratings.item.names[0])
        """
        if not np.isscalar(item):
            raise RatingsError("`explain` takes one item's label.")
        (label,) = known_labels("explain", item, self.table.index, "item")
        return self._explainer.explain(label)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(*self._merits_and_rule(), self.table, self.alert)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_explainer"}

    def explanations(self) -> list[Explanation]:
        """`explain` for every item. There are none if the decision came from its table alone."""
        return list(map(self._explainer.explain, self.table.index)) if self._source else []

    @property
    def ratings(self) -> Ratings | None:
        """The ratings behind it, unless it came from its table alone."""
        return self._source[0]().ratings if self._source else None

    def next_reviews(self, n: int, *, conflicts: Any = None, max_load: Any = None) -> pd.DataFrame:
        """The `n` items on which one more review is best spent, and who should give each.

        Parameters
        ----------
        conflicts
            (item, rater) pairs to avoid, or a table or file with those two columns.
        max_load
            The most extra reviews for one rater, or a mapping by rater. They are spread evenly.

        Returns
        -------
        DataFrame
            `probability_change` is the chance that the review moves its item across the line.
            `rater` is blank where nobody in the round is free, and a new reviewer is needed.

        Examples
        --------
        >>> bi.fit_irr(ratings, engine="exact").decide(n_awards=5).next_reviews(3)
        """
        found = next_reviews(*self._merits_and_rule(), self.table, n, conflicts, max_load)
        return self._marked(found)

    def panel_shifts(self) -> pd.DataFrame:
        """How much better each panel scored than the average one, and what that does to awards.

        `pooled=True` puts the shift down to generosity, and "scores" to better items.
        """
        merits = self._merits_and_rule()[0]
        if not merits.on_one_scale:
            raise RatingsError(
                "Only a fit of several panels by `fit_panel` estimates their shifts."
            )
        shifts = merits.panel_shifts(self.level)
        lists = {"n_funded": _by_ranking(self.table)}
        if OTHER_POOLING in self.table:
            lists["n_funded_by_other_pooling"] = self.table[OTHER_POOLING]
        return self._marked(shifts.join(pd.DataFrame(lists).groupby(self.table["panel"]).sum()))

    @property
    def depends_on_pooling(self) -> pd.Index:
        """The items that the ranking funds under just one of `pooled=True` and "scores"."""
        ranking = _by_ranking(self.table)
        return self.table.index[ranking != self.table.get(OTHER_POOLING, ranking)]

    @property
    def comparison(self) -> dict[str, float]:
        """Counts against funding by raw mean, and the expected truly top items under each."""
        return comparison(self.table)

    def by_panel(self) -> pd.DataFrame:
        """The comparison for each panel."""
        rows = {name: comparison(part) for name, part in self.scored.groupby("panel", sort=False)}
        return self._marked(pd.DataFrame.from_dict(rows, orient="index").rename_axis("panel"))

    def lines(self) -> pd.Series:
        """Each panel's funding line, in expected rank: midway between the last funded and the next.

        With a lottery on the line, it is the rule's own: that of the last place which the ranking
        funds. It is NaN where the decisions do not follow rank, as under the value rule.
        """

        def line(pool: pd.DataFrame) -> float:
            if self.lottery == "all":
                return np.nan
            if self.lottery and pool["in_lottery"].any():
                queue = pool[
                    pool.get("reaches_threshold", True) & pd.notna(pool.get("place", pool["rank"]))
                ]
                return np.sort(queue["expected_rank"])[_by_ranking(pool).sum() - 1]
            places = np.r_[0, np.sort(pool["expected_rank"]), len(pool) + 1]
            n_funded = pool["funded"].sum()
            by_rank = pool.sort_values("expected_rank")
            if not by_rank["funded"][~by_rank["tied"]].astype(int).is_monotonic_decreasing:
                return np.nan
            return places[n_funded : n_funded + 2].mean()

        panels = self.scored.groupby("panel", sort=False)
        return pd.Series({name: line(self.scored if self.pooled else x) for name, x in panels})

    @property
    def outcome(self) -> str:
        """How many were funded, rejected and drawn, in words."""
        table = self.table
        counts = table["decision"].value_counts()
        entered = table.get("in_lottery", table["funded"] & False)
        words = {"reserve": "in reserve", "reject": "rejected", "excluded": "excluded"}
        if not entered.any():
            others = [f"{counts[name]:,} {words[name]}" for name in words if name in counts]
            return ", ".join([f"{table['funded'].sum():,} funded", *others])
        n_out = np.sum(~entered & ~table["funded"] & table["rank"].notna())
        text = (
            f"{counts.get('fund', 0):,} funded outright, {n_out:,} rejected, and "
            f"{entered.sum():,} in the lottery, of which "
            f"{table['funded'][entered].sum():,} won (seed {self.seed})"
        )
        if "excluded" in counts:
            text += f"; {counts['excluded']:,} excluded"
        if "reserve" in counts:
            text += f"; {counts['reserve']:,} of those not funded are in reserve"
        return text

    @property
    def passed_over(self) -> pd.Index:
        """The items that rank ahead of one that is funded, but lost out on cost, best first."""
        table = self.scored
        if "cost" not in table:
            return table.index[:0]
        by_lot = table["tied"] | table.get("in_lottery", False)
        funded_ranks = table["rank"].astype(float).where(table["funded"] & ~by_lot)
        last = funded_ranks.max()
        if not self.pooled:
            last = funded_ranks.groupby(table["panel"]).transform("max")
        ahead = table["rank"].astype(float) < last
        return table.index[
            ~table["funded"] & ~by_lot & ahead & table.get("reaches_threshold", True)
        ]

    @property
    def reading(self) -> str:
        """The model's effect on the list, and apart from it that of a lottery or the value rule."""
        found = self.comparison
        if not found["n_funded"] + found["n_funded_by_ranking"]:
            return f"Nothing is funded. {self._why_nothing()}".strip()
        adjustment = (
            f"by raw mean would pass over {found['n_changed']:,} of "
            f"{counted(int(found['n_funded_by_ranking']), 'item')} that the model's ranking funds "
            f"({percent(found['share_changed'], 0)}). The expected number of truly top items is "
            f"{found['expected_top_by_ranking']:.1f} by that ranking, against "
            f"{found['expected_top_by_raw_mean']:.1f} by raw mean."
        )
        if found["n_funded_by_raw_mean"] != found["n_funded_by_ranking"]:
            by_raw_mean = counted(int(found["n_funded_by_raw_mean"]), "item")
            adjustment += f" By raw mean the same rule funds {by_raw_mean}, which affects that gap."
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

    def _why_nothing(self) -> str:
        table = self.scored
        if not np.any(table.get("reaches_threshold", True)):
            return "No item reaches the threshold."
        if "cost" in table and table["place"].isna().all():
            return "Every item costs more than the budget. Check that both are in the same unit."
        return ""

    def facts(self) -> dict[str, str]:
        """The model, the rule and the outcome, by heading."""
        table = self.scored
        facts = {"Model": self.basis, "Rule": self.rule, "Outcome": self.outcome}
        if "cost" in table:
            facts["Spent"] = amount(round(table["cost"][table["funded"]].sum(), 2))
        if len(passed := self.passed_over):
            facts["Passed over"] = f"{quoted(passed, most=len(passed))}, for cheaper items"
        if len(tied := table[table["tied"]]):
            facts["Tied"] = (
                f"the fit cannot part {quoted(tied.index, most=20)} at the funding line, so they "
                f"drew lots, and {tied['funded'].sum():,} won (seed {self.seed})"
            )
        if len(unscored := self.table.index[self.table["decision"] == "unscored"]):
            facts["Not decided"] = f"{quoted(unscored, most=20)}, for want of any score"
        return facts

    @property
    def pooling_note(self) -> str:
        """What pooling assumes, and the awards that depend on it. Without pooling it is ''."""
        if not self.pooled or self.scored["panel"].nunique() == 1:
            return ""
        if OTHER_POOLING not in self.table:
            return (
                f"{self.pooling} This model cannot allow for a generous panel; the panel model can."
            )
        other = (
            "If a score meant the same everywhere"
            if self.pooled is True
            else "If every panel's items were equally good on average"
        )
        changed = self.table.loc[self.depends_on_pooling, OTHER_POOLING]
        effect = "the ranking would fund the same items"
        if len(changed):
            lists = {"fund": changed.index[changed], "not fund": changed.index[~changed]}
            moves = [
                f"{verb} {quoted(items, most=20)}" for verb, items in lists.items() if len(items)
            ]
            effect = f"the ranking would {', and '.join(moves)}"
        return f"{self.pooling} The scores cannot test that. {other}, {effect}."

    def printout(self) -> Printout:
        table = self.scored
        shown = ["panel", "raw_mean", "adjusted_score", "raw_rank", "rank", "probability_top"]
        shown += ["decision", "funded"] if self.lottery or table["tied"].any() else ["decision"]
        table = table[(table["decision"] != "reject") | table["tied"]]
        order = table.get("place", table["rank"]).to_numpy(float)
        panels = np.zeros(len(table)) if self.pooled else pd.factorize(table["panel"])[0]
        table = table.iloc[np.lexsort([order, panels])]
        money = table.filter(["cost", "running_total"]).round(2).map(amount)
        tables = (
            {"Items funded, in a draw or in reserve": table[shown].join(money)}
            if len(table)
            else {}
        )
        if OTHER_POOLING in table and self._source:
            tables["How much better each panel scored than the average one"] = self.panel_shifts()
        notes = [self.pooling_note, *self.notes]
        return Printout(
            "Funding decision", self.facts(), tables, self.reading, list(filter(None, notes))
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"funding": self.table, "funding_by_panel": self.by_panel()}
        if OTHER_POOLING in self.table and self._source:
            tables["panel_shifts"] = self.panel_shifts()
        return tables

    def front_sheets(self) -> dict[str, pd.DataFrame]:
        about = {"Warning": self.alert, **self.facts(), "Against raw means": self.reading}
        about |= {"Pooling": self.pooling_note, "Design": " ".join(self.notes)}
        return decision_sheets(self.table, bool(self.pooled), about, self.depends_on_pooling)
