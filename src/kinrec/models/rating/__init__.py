"""The models that predict ratings."""

from kinrec.models.rating.base import Bias, RatingModel
from kinrec.models.rating.filterbank import RatingFilterBank

RATING: tuple[type[RatingModel], ...] = (RatingFilterBank, Bias)
