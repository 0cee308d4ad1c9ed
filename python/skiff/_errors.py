"""The exceptions that Skiff raises."""


class Error(Exception):
    """A bad model, input or option, or a failing device. The message names the cause."""

    __module__ = "skiff"


class Unsupported(Error):
    """A valid model that needs an operator, attribute or type that Skiff lacks."""

    __module__ = "skiff"
