"""What a language model's files say about generating with it."""

from typing import Any

from skiff.text._checks import whole_number
from skiff.text._folder import Folder, Json

# Settings that would change the text and that Skiff does not apply, with their neutral values.
_NOT_APPLIED: Json = {
    "begin_suppress_tokens": [],
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
    "forced_decoder_ids": [],
    "min_length": 0,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "num_beams": 1,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "typical_p": 1,
}
_TOKENS = ("bos_token_id", "eos_token_id", "decoder_start_token_id")


def token_ids(name: str, value: Any) -> list[int]:
    """Files give one id or a list of them."""
    return [whole_number(name, one) for one in (value if isinstance(value, list) else [value])]


class GenerationConfig:
    def __init__(self, folder: Folder) -> None:
        config = folder.settings("config.json")
        config = config.get("text_config", {}) | config
        genai = folder.settings("genai_config.json")
        model = config | genai.get("model", {})
        # Before there was a generation_config.json, its settings were in config.json.
        own = folder.settings("generation_config.json") or genai.get("search") or config
        merged = {name: model.get(name) for name in _TOKENS} | own
        self.settings: Json = {name: value for name, value in merged.items() if value is not None}
        self.is_encoder_decoder = bool(config.get("is_encoder_decoder"))

    def tokens(self, name: str) -> list[int]:
        return token_ids(name, self.settings.get(name, []))

    def banned_tokens(self) -> list[int]:
        words = [token_ids("bad_words_ids", word) for word in self._bad_words()]
        return self.tokens("suppress_tokens") + [word[0] for word in words if len(word) == 1]

    def not_applied(self) -> list[str]:
        names = [name for name, off in _NOT_APPLIED.items() if self.settings.get(name, off) != off]
        has_phrases = any(len(token_ids("bad_words_ids", word)) > 1 for word in self._bad_words())
        return names + ["bad_words_ids"] * has_phrases

    def _bad_words(self) -> list[Any]:
        return list(self.settings.get("bad_words_ids", []))
