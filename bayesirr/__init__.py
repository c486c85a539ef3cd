"""Bayesian analysis of peer-review scores: reliability, rater bias and funding decisions."""

from bayesirr import referees
from bayesirr.common.errors import ConvergenceWarning, RatingsError, StanError
from bayesirr.common.version import __version__
from bayesirr.data import datasets
from bayesirr.data.ratings import Ratings
from bayesirr.data.reader import read_ratings
from bayesirr.models.classical import classical_icc
from bayesirr.models.comparison import compare_irr
from bayesirr.models.estimate import estimate_irr
from bayesirr.models.fitting import fit_criteria, fit_irr, fit_panel
from bayesirr.models.panel.simulate import simulate_panel
from bayesirr.models.priors import (
    BetaIRR,
    Exponential,
    HalfCauchy,
    HalfNormal,
    HalfT,
    InverseGamma,
    LogNormal,
    StudentT,
    Uniform,
)
from bayesirr.models.saved import load
from bayesirr.models.selected import Selected
from bayesirr.models.simulate import simulate_ratings
from bayesirr.present.export import write_tables
from bayesirr.present.plots import plot
from bayesirr.present.report import write_report
from bayesirr.present.report.private import write_pages
from bayesirr.stan.compiler import setup
from bayesirr.studies.agreement import agreement
from bayesirr.studies.comparing import compare_models
from bayesirr.studies.evidence import evidence_for_zero
from bayesirr.studies.expectation import prior_predictive
from bayesirr.studies.implied import implied_prior
from bayesirr.studies.overview import overview
from bayesirr.studies.planning import plan_review
from bayesirr.studies.restriction import range_restriction
from bayesirr.studies.sensitivity import prior_sensitivity
from bayesirr.studies.subsets import restrict
from bayesirr.studies.validation import cross_validate
from bayesirr.studies.weighting import weight_sensitivity
from bayesirr.studies.zero import zero_by_chance

__all__ = [
    "BetaIRR",
    "ConvergenceWarning",
    "Exponential",
    "HalfCauchy",
    "HalfNormal",
    "HalfT",
    "InverseGamma",
    "LogNormal",
    "Ratings",
    "RatingsError",
    "Selected",
    "StanError",
    "StudentT",
    "Uniform",
    "__version__",
    "agreement",
    "classical_icc",
    "compare_irr",
    "compare_models",
    "cross_validate",
    "datasets",
    "estimate_irr",
    "evidence_for_zero",
    "fit_criteria",
    "fit_irr",
    "fit_panel",
    "implied_prior",
    "load",
    "overview",
    "plan_review",
    "plot",
    "prior_predictive",
    "prior_sensitivity",
    "range_restriction",
    "read_ratings",
    "referees",
    "restrict",
    "setup",
    "simulate_panel",
    "simulate_ratings",
    "weight_sensitivity",
    "write_pages",
    "write_report",
    "write_tables",
    "zero_by_chance",
]
