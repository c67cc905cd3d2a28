"""The errors that a user can mend."""


class KinrecError(ValueError):
    """Bad input or an impossible setting. The message names the cause and the remedy."""


class NoRowsError(KinrecError):
    """A table has columns and no rows, as the export of a quiet day does."""
