"""What the picture tasks share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from skiff import _native
from skiff._errors import Warner
from skiff._image import Image, Picture
from skiff._model import Model, Source, as_model
from skiff._options import OPTION_NAMES, native_options
from skiff._settings import native_settings

Point: TypeAlias = tuple[float, float]
_Native = TypeVar("_Native", bound="_native._Task")


@dataclass(frozen=True)
class Setting:
    """A value in use, and what decided it."""

    name: str
    value: str
    source: str


class Task(Generic[_Native]):
    """Calls release the GIL, and threads that share a task take turns."""

    _native: _Native

    def _open(
        self, make: Callable[..., _Native], sources: list[Model | Source], keywords: dict[str, Any]
    ) -> None:
        models = [as_model(source) for source in sources]
        self._reopen = functools.partial(type(self), *models, **keywords)
        natives = [model._native for model in models]
        options = {name: keywords.pop(name) for name in OPTION_NAMES if name in keywords}
        self._native = make(
            natives if len(natives) > 1 else natives[0],
            native_settings(keywords),
            native_options(**options),
        )
        self._warn = Warner(depth=2)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()

    def _run(self, call: Callable[..., Any], picture: Picture, *arguments: object) -> Any:
        image = Image(picture)
        answer = call(image._native, *arguments)
        self._warn(self._native.warnings())
        return answer

    @property
    def settings(self) -> list[Setting]:
        return [Setting(*setting) for setting in self._native.settings()]

    @property
    def device(self) -> str:
        return self._native.device()
