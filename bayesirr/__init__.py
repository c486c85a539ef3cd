"""Bayesian analysis of peer-review scores: reliability, rater bias and funding decisions."""

from bayesirr.common.errors import ConvergenceWarning, RatingsError, StanError
from bayesirr.common.version import __version__
from bayesirr.data import datasets
from bayesirr.data.ratings import Ratings
from bayesirr.data.reader import read_ratings
from bayesirr.panel.fit import fit_panel
from bayesirr.panel.simulate import simulate_panel
from bayesirr.panel.validation import cross_validate
from bayesirr.reliability.classical import classical_icc
from bayesirr.reliability.estimate import estimate_irr
from bayesirr.reliability.fit import fit_irr
from bayesirr.reliability.priors import *
from bayesirr.reliability.selection import Selected
from bayesirr.reliability.simulate import simulate_ratings
from bayesirr.stan.compiler import setup
