"""The root of every error that smearbox raises on purpose."""


class SmearboxError(Exception):
    """A failure whose message is meant for the user: what is wrong, and what to do."""
