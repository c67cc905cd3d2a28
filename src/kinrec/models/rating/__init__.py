"""The models that predict ratings."""

from kinrec.models.rating.base import Bias, RatingModel

RATING: tuple[type[RatingModel], ...] = (Bias,)
