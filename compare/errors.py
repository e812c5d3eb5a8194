"""The error that the command line reports without a traceback, with exit status 2."""


class BadInput(ValueError):
    """A function, file or option cannot be used; the message says why."""
