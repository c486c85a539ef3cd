"""Every model, by the name that is saved with its fits."""

from typing import Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings
from bayesirr.models.base import Model
from bayesirr.models.covariates.model import Covariates
from bayesirr.models.criteria.model import JointCriteria
from bayesirr.models.crossed.model import Crossed
from bayesirr.models.normal import NormalModel
from bayesirr.models.one_way.model import OneWay
from bayesirr.models.ordinal.crossed import CrossedOrdinal
from bayesirr.models.ordinal.model import Ordinal
from bayesirr.models.panel.model import Panel
from bayesirr.models.selected.normal import SelectedOneWay
from bayesirr.models.selected.ordinal import SelectedOrdinal

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        OneWay,
        Crossed,
        Ordinal,
        CrossedOrdinal,
        SelectedOneWay,
        SelectedOrdinal,
        Panel,
        Covariates,
        JointCriteria,
    )
}
NORMAL_MODELS: dict[str, type[NormalModel]] = {"one_way": OneWay, "crossed": Crossed}


def normal_model(ratings: Ratings, model: str, mean: Any = None, noise: Any = None) -> NormalModel:
    """The normal model that a user's `model`, `mean` and `noise` name."""
    checks.choice("model", model, list(NORMAL_MODELS))
    given = {"mean": mean, "noise": noise}
    columns = {
        part: tuple(checks.several(part, x))
        for part, x in given.items()
        if x is not None and len(np.atleast_1d(x))
    }
    if not columns:
        return NORMAL_MODELS[model](ratings)
    if model != "one_way":
        raise RatingsError('`mean` and `noise` are for the one-way model. Use model="one_way".')
    return Covariates(ratings, **columns)
