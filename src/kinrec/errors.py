"""The errors that a user can mend."""


class KinrecError(ValueError):
    """Bad input or an impossible setting. The message names the cause and the remedy."""
