"""The models that predict ratings."""

from kinrec.models.rating.base import Bias, RatingModel
from kinrec.models.rating.filterbank import RatingFilterBank
from kinrec.models.rating.neural import GNN, GraphFilter, RatingGCMC

RATING: tuple[type[RatingModel], ...] = (RatingFilterBank, GNN, GraphFilter, RatingGCMC, Bias)
