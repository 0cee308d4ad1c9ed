"""Ends streamed text before a stop string, which may arrive in several pieces."""

from collections.abc import Iterable

from skiff._errors import Error


class StopStrings:
    def __init__(self, stops: str | Iterable[str]) -> None:
        self._stops = [stops] if isinstance(stops, str) else list(stops)
        if not all(isinstance(stop, str) and stop for stop in self._stops):
            raise Error(f"stop strings must be text of one character or more, not {stops!r}")
        self.held = ""  # what may yet prove to be the start of one
        self.found = False

    def add(self, piece: str) -> str:
        """Returns the text that is now known to lie before any stop string."""
        text = self.held + piece
        if starts := [start for start in map(text.find, self._stops) if start >= 0]:
            self.held, self.found = "", True
            return text[: min(starts)]
        safe = next((i for i in range(len(text)) if self._begins_a_stop(text[i:])), len(text))
        self.held = text[safe:]
        return text[:safe]

    def _begins_a_stop(self, text: str) -> bool:
        return any(stop.startswith(text) for stop in self._stops)
