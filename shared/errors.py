"""Errors that are meant for people."""


class MergeworthError(Exception):
    """Names the cause and the cure. The text is safe to log: it holds no patient value, share or key."""


class InputError(MergeworthError):
    """A study, a config, a data file or an argument that cannot be used as it is."""


class LinkError(MergeworthError):
    """Another node could not be reached, or refused the request."""


class RoundError(MergeworthError):
    """A round ended with nothing to show."""
