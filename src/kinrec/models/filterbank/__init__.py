"""The default model."""

from kinrec.models.filterbank.model import FilterBank

__all__ = ["FilterBank"]
