"""Between text and token ids, through the tokenizers library."""

import json
from collections.abc import Sequence

from skiff._errors import Error
from skiff.text._folder import Folder
from skiff.text._libraries import library

_REPLACEMENT = "\ufffd"  # what the bytes of an unfinished character decode to


def _named_tokens(folder: Folder) -> dict[str, str]:
    """Such as "eos_token". Older files give an object in place of the text."""
    settings = folder.settings("special_tokens_map.json") | folder.settings("tokenizer_config.json")
    texts = {
        name: value.get("content") if isinstance(value, dict) else value
        for name, value in settings.items()
        if name.endswith("_token")
    }
    return {name: text for name, text in texts.items() if isinstance(text, str)}


def _truncation(folder: Folder, length: int) -> dict[str, object]:
    side = folder.settings("tokenizer_config.json").get("truncation_side")
    direction = "Left" if side == "left" else "Right"
    return {"max_length": length, "direction": direction, "strategy": "LongestFirst", "stride": 0}


class Tokenizer:
    """It never pads, and cuts only to `truncate_to`, whatever tokenizer.json was saved with."""

    def __init__(self, folder: Folder, truncate_to: int | None = None) -> None:
        tokenizers = library("tokenizers")
        recipe = folder.json("tokenizer.json")
        if not recipe:
            raise Error(
                f"'{folder.source}' has no tokenizer.json: transformers' "
                "AutoTokenizer.from_pretrained(name).save_pretrained(folder) writes one"
            )
        recipe["padding"] = None
        recipe["truncation"] = _truncation(folder, truncate_to) if truncate_to else None
        try:
            loaded = tokenizers.Tokenizer.from_str(json.dumps(recipe))
            # transformers still holds many programs below version 1, which has this step.
            self._native = loaded.compile() if hasattr(loaded, "compile") else loaded
        except Exception as error:  # the library raises Exception itself
            raise Error(f"cannot use the tokenizer.json of '{folder.source}': {error}") from error
        added = recipe.get("added_tokens") or []
        self.special = {token["id"]: token["content"] for token in added if token.get("special")}
        self.named = _named_tokens(folder)

    def __len__(self) -> int:
        return int(self._native.get_vocab_size())

    def id_of(self, token: str) -> int | None:
        found: int | None = self._native.token_to_id(token)
        return found

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise Error(f"the text is not valid Unicode: {error}") from None
        return list(self._native.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._native.decode(tokens, skip_special_tokens=True))


class TextStream:
    """Turns tokens into text as they come, in whole characters.

    A token's text depends on its neighbours: a character may span several, and SentencePiece drops
    the first one's space. So each is decoded after those that made the last piece. The library's
    own stream holds back a token's whole characters if it ends in part of one, and then loses them
    if the answer ends there.
    """

    def __init__(self, tokenizer: Tokenizer, context: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._begin_after(list(context))

    def _begin_after(self, context: list[int]) -> None:
        self._window = context
        self._context_length = len(context)
        self._characters_given = len(self._tokenizer.decode(context))

    def add(self, token: int) -> str:
        if token in self._tokenizer.special:
            return ""
        self._window.append(token)
        text = self._tokenizer.decode(self._window)
        piece = text.rstrip(_REPLACEMENT)[self._characters_given :]
        self._characters_given += len(piece)
        if piece and not text.endswith(_REPLACEMENT):
            self._begin_after(self._window[self._context_length :])
        return piece
