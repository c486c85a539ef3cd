"""A funding decision as the first sheets of a workbook, for readers who are not statisticians."""

import numpy as np
import pandas as pd

CHANCE = "Chance of being truly top"
MONEY = ("Cost", "Running total")
SCORES = ("Mean score", "Adjusted score")
NUMBER_FORMATS = {CHANCE: "0%"} | dict.fromkeys(MONEY, "#,##0") | dict.fromkeys(SCORES, "0.00")
_DECISIONS = {
    "fund": "Fund",
    "reserve": "Reserve",
    "lottery": "Not funded",
    "reject": "Not funded",
    "excluded": "Excluded",
    "unscored": "No score",
}
_HEADINGS = {
    "rank": "Rank",
    "raw_mean": SCORES[0],
    "adjusted_score": SCORES[1],
    "raw_rank": "Rank by mean score",
    "probability_top": CHANCE,
    "cost": MONEY[0],
    "running_total": MONEY[1],
}
_MEANINGS = {
    SCORES[1]: "The score expected from an average reviewer, by the model above.",
    CHANCE: "The chance that the item would be among the awards if its merit were known exactly.",
}


def decision_sheets(
    table: pd.DataFrame, pooled: bool, about: dict[str, str], depends_on_pooling: pd.Index
) -> dict[str, pd.DataFrame]:
    """Every item, with each panel's awards first, and then how the decision was made."""
    rank = table["rank"].to_numpy(float, na_value=np.inf)
    place = table.get("place", table["rank"]).to_numpy(float, na_value=np.inf)
    panels = np.zeros(len(table)) if pooled else pd.factorize(table["panel"])[0]
    table = table.iloc[np.lexsort([rank, place, ~table["funded"], panels])]
    sheet = pd.DataFrame(index=table.index.rename("Item"))
    if table["panel"].nunique() > 1:
        sheet["Panel"] = table["panel"]
    sheet["Decision"] = table["decision"].map(_DECISIONS).mask(table["funded"], _DECISIONS["fund"])
    if "in_lottery" in table:
        sheet["In the lottery"] = np.where(table["in_lottery"], "yes", "no")
    if about["Warning"]:
        sheet["Warning"] = "The fit did not converge"
    sheet = sheet.join(table.filter(list(_HEADINGS)).rename(columns=_HEADINGS))
    sheet["Funded by mean score"] = np.where(table["funded_by_raw_mean"], "yes", "no")
    if len(depends_on_pooling):
        sheet["Depends on the pooling"] = np.where(
            table.index.isin(depends_on_pooling), "yes", "no"
        )
    sheet["Reason"] = table["reason"]
    notes = pd.Series({name: text for name, text in (about | _MEANINGS).items() if text})
    return {
        "Decision": sheet.rename_axis("Item"),
        "How it was decided": notes.rename_axis("Heading").to_frame("Details"),
    }
