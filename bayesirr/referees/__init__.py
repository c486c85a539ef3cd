"""Referee screening, and the blacklisting model of D'Andrea and O'Dwyer (2017)."""

from bayesirr.referees.blacklist import (
    assess_record,
    blacklist_thresholds,
    disagreements_needed,
    probability_selfish,
)
from bayesirr.referees.editor import compare_strategies, simulate_editor, stationary_standard
from bayesirr.referees.rates import Population, Rates, disagreement_rates, printed_rates
from bayesirr.referees.screening import screen, screen_counts

__all__ = [
    "Population",
    "Rates",
    "assess_record",
    "blacklist_thresholds",
    "compare_strategies",
    "disagreement_rates",
    "disagreements_needed",
    "printed_rates",
    "probability_selfish",
    "screen",
    "screen_counts",
    "simulate_editor",
    "stationary_standard",
]
