"""Errors and warnings."""

import warnings


class Error(Exception):
    """A bad model, input or option, or a failing device. The message names the cause."""

    __module__ = "skiff"


class Unsupported(Error):
    """A valid model that needs an operator, attribute or type that Skiff lacks."""

    __module__ = "skiff"


class Warner:
    """Gives each message once, as a RuntimeWarning `depth` calls above the one to this object."""

    def __init__(self, depth: int) -> None:
        self._stacklevel = depth + 2
        self._given: set[str] = set()

    def __call__(self, messages: list[str]) -> None:
        for message in messages:
            if message not in self._given:
                self._given.add(message)
                warnings.warn(message, RuntimeWarning, stacklevel=self._stacklevel)
