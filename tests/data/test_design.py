import pandas as pd
import pytest
from support import from_rows, read

import bayesirr as bi
from bayesirr.data.order import best_first


def rated_by(groups, panels=None):
    cells = [
        (i, rater, i + ord(rater) % 3, (panels or "x" * 9)[i])
        for i, group in enumerate(groups)
        for rater in group
    ]
    return read(pd.DataFrame(cells, columns=["item", "rater", "score", "panel"]), panel="panel")


def test_k_and_q_of_ten_hove_et_al():
    design = rated_by(["AB", "AC", "BC", "ABC"]).design
    assert (design.k, design.q) == pytest.approx((24 / 11, 1 / 6))
    assert rated_by(["AB", "AB"]).design.q == pytest.approx(0)
    assert rated_by(["AB", "CD"]).design.q == pytest.approx(1 / 2)


def test_the_printout_summarises_the_design():
    text = " ".join(repr(rated_by(["AB", "AB", "CD", "C"], "xxyy")).split())
    for part in (
        "7 ratings of 4 items by 4 raters",
        "1 rated once",
        "1 seen once",
        "k = 1.6",
        "2 disconnected parts",
        "comparing merits across them is an assumption",
    ):
        assert part in text


def test_rater_labels_that_span_panels_are_counted():
    assert "2 of 2 rater labels" in repr(rated_by(["AB"] * 4, "xxyy"))


def test_ties_go_to_the_better_worst_score_even_in_floating_point():
    rows = [[0.1, 0.2, 0.6], [0.3, 0.3, 0.3], [0.2, 0.3, 0.4], [0.1, 0.1, 0.1]]
    assert best_first(from_rows(rows, best="low")).tolist() == [3, 1, 2, 0]
    assert best_first(from_rows(rows, best="high")).tolist() == [1, 2, 0, 3]


def test_the_best_end_is_never_guessed():
    with pytest.raises(bi.RatingsError, match="best"):
        bi.restrict(from_rows([[1, 2], [3, 4]]), share=0.5)
