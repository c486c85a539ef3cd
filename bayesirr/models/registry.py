"""Every model, by the name that is saved with its fits."""

from bayesirr.common import checks
from bayesirr.data.ratings import Ratings
from bayesirr.models.base import Model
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
    for model in (OneWay, Crossed, Ordinal, CrossedOrdinal, SelectedOneWay, SelectedOrdinal, Panel)
}
NORMAL_MODELS: dict[str, type[NormalModel]] = {"one_way": OneWay, "crossed": Crossed}


def normal_model(ratings: Ratings, model: str) -> NormalModel:
    """The normal model that a user's `model` names."""
    return NORMAL_MODELS[checks.choice("model", model, list(NORMAL_MODELS))](ratings)
