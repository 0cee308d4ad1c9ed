"""Turns messages into tokens with a model's chat template.

A template comes with a download, so it runs in Jinja's sandbox and sees only plain data. It is
given the names, filters and white-space rules that templates are written for: transformers'.
"""

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from skiff._errors import Error
from skiff.text._folder import Folder
from skiff.text._libraries import library
from skiff.text._tokenizer import Tokenizer

Messages: TypeAlias = Sequence[Mapping[str, Any]]

# No token spans this mark. It is a noncharacter, which Unicode keeps for a program's own use.
_BREAK = "\ufdd0"
# These tags mark the assistant's words for training, and render what lies between them.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})")


def _templates(folder: Folder) -> dict[str, str]:
    if text := folder.text("chat_template.jinja"):
        return {"default": text}
    settings = folder.settings("tokenizer_config.json") | folder.settings("chat_template.json")
    found = settings.get("chat_template") or []
    if isinstance(found, str):
        return {"default": found}
    return {entry["name"]: entry["template"] for entry in found}


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _check(messages: Messages) -> None:
    if not isinstance(messages, Sequence) or not messages:
        raise Error("a prompt is a string, or a list of one or more messages")
    for index, message in enumerate(messages):
        is_whole = isinstance(message, Mapping) and "role" in message
        if not (is_whole and (message.get("content") is not None or message.get("tool_calls"))):
            raise Error(f"message {index} must be a dict with a 'role' and a 'content'")


class Chat:
    def __init__(self, folder: Folder, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._templates = _templates(folder)
        self._compiled: dict[str, Any] = {}
        spellings = "|".join(map(re.escape, tokenizer.special.values())) or "(?!)"
        self._special_start = re.compile(f"(?={spellings}).", re.DOTALL)

    @property
    def has_template(self) -> bool:
        return bool(self._templates)

    def encode(self, messages: Messages, variables: Mapping[str, Any]) -> list[int]:
        """The conversation, up to where the assistant's next answer begins."""
        _check(messages)
        if not self.has_template:
            raise Error("the model has no chat template: give it a string to continue")
        use_tools = variables.get("tools") and "tool_use" in self._templates
        names = {"add_generation_prompt": True, "tools": None, "documents": None}
        names |= self._tokenizer.named | self._as_plain_data({**variables, "messages": messages})
        sandbox = library("jinja2.sandbox")
        try:
            text = self._template(sandbox, "tool_use" if use_tools else "default").render(names)
        except Exception as error:  # a template can fail in any way that Python can
            raise Error(f"the model's chat template failed: {error}") from error
        parts = (self._tokenizer.encode(part, False) for part in text.split(_BREAK))
        return [token for part in parts for token in part]

    def _template(self, sandbox: Any, name: str) -> Any:
        if name not in self._compiled:
            if name not in self._templates:
                _refuse(f"none of {sorted(self._templates)} is called '{name}'")
            environment = sandbox.ImmutableSandboxedEnvironment(
                trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
            )
            environment.filters["tojson"] = _to_json
            environment.globals |= {"raise_exception": _refuse, "strftime_now": time.strftime}
            source = _GENERATION_TAG.sub(r"\1\2with", self._templates[name])
            self._compiled[name] = environment.from_string(source)
        return self._compiled[name]

    def _as_plain_data(self, value: Any) -> Any:
        """Also breaks up the spelling of special tokens, so that no message can end its turn."""
        if isinstance(value, str):
            return self._special_start.sub(rf"\g<0>{_BREAK}", str.__str__(value))
        if isinstance(value, Mapping):
            return {self._as_plain_data(key): self._as_plain_data(value[key]) for key in value}
        if isinstance(value, Sequence) and not isinstance(value, bytes):
            return [self._as_plain_data(item) for item in value]
        if value is None or type(value) in (bool, int, float):
            return value
        raise Error(f"a chat template takes only what JSON can hold, not {type(value).__name__}")
