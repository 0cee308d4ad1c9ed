"""Streams a language model's answer as text."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from skiff._decoder import Decoder
from skiff._errors import Error
from skiff._model import load
from skiff._paths import AnyPath
from skiff.text._chat import Chat, Messages
from skiff.text._checks import whole_number
from skiff.text._context import Answer, Context
from skiff.text._folder import Folder
from skiff.text._generation_config import GenerationConfig
from skiff.text._graphs import decoder_graphs
from skiff.text._sampling import Sampler
from skiff.text._stops import StopStrings
from skiff.text._tokenizer import TextStream, Tokenizer

# A base model may never stop by itself.
_MAX_NEW_TOKENS = 512


class Generation:
    """An answer as it is written: an iterator over pieces of text. Each is computed on demand."""

    def __init__(self, write: Callable[["Generation"], Iterator[str]]) -> None:
        self.text = ""
        """All the pieces so far."""
        self.tokens: list[int] = []
        """The tokens chosen so far, with the one that ended the answer."""
        self.finish_reason: Literal["stop", "length"] | None = None
        """Whether a stop token or string ended it, or `max_new_tokens`. None until then."""
        self.reused_tokens = 0
        """How many of the prompt's tokens were in the cache already."""
        self._pieces = filter(None, write(self))

    def __iter__(self) -> "Generation":
        return self

    def __next__(self) -> str:
        piece = next(self._pieces)
        self.text += piece
        return piece


class Generator:
    """Writes text with a decoder-only or an encoder-decoder model.

    Args:
        source: A folder, a file in one, or an `hf://` address of either.
        variant: Which of a folder's models to open: "q4" for model_q4.onnx. The default is the
            one without a suffix, or the only one.
        max_length: The most tokens in the context, in place of the model's own limit.
        options: Predictor's, such as `threads`.
    """

    def __init__(
        self,
        source: AnyPath,
        *,
        variant: str | None = None,
        max_length: int | None = None,
        **options: Any,
    ) -> None:
        folder = Folder(source)
        self._tokenizer = Tokenizer(folder)
        self._chat = Chat(folder, self._tokenizer)
        self._config = config = GenerationConfig(folder)
        graphs = decoder_graphs(folder, variant)
        if config.is_encoder_decoder and not graphs.encoder:
            raise Error(f"'{folder.source}' is an encoder-decoder, but lacks encoder_model.onnx")
        encoder = load(graphs.encoder) if graphs.encoder else None
        decoder = Decoder(
            graphs.main,
            with_past=graphs.with_past,
            encoder=encoder,
            max_length=max_length,
            **options,
        )
        self._context = Context(decoder, encoder)
        if names := config.not_applied():
            message = f"Skiff does not apply the model's {', '.join(names)}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    @property
    def max_length(self) -> int | None:
        """The most tokens in a prompt with its answer or, if there is an encoder, in each."""
        return self._context.decoder.max_length

    def tokenize(
        self,
        prompt: str | Messages,
        *,
        chat: bool | None = None,
        template_variables: Mapping[str, Any] | None = None,
    ) -> list[int]:
        """The tokens that `generate` gives the model for a prompt."""
        if isinstance(prompt, str):
            if not self._is_chat(prompt, chat):
                return self._tokenizer.encode(prompt) or self._config.tokens("bos_token_id")
            prompt = [{"role": "user", "content": prompt}]
        elif chat is False:
            raise Error("with chat=False, a prompt is a string")
        return self._chat.encode(prompt, template_variables or {})

    def generate(
        self,
        prompt: str | Messages,
        *,
        max_new_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        stop: str | Iterable[str] | None = None,
        stop_tokens: Iterable[int | str] = (),
        chat: bool | None = None,
        template_variables: Mapping[str, Any] | None = None,
    ) -> Generation:
        """Starts an answer. A setting that is None takes the model's own value.

        Args:
            prompt: A string, or messages such as `{"role": "user", "content": "Hello"}`.
            max_new_tokens: The most tokens to write; 512 if the model gives no number.
            temperature: 0 takes the likeliest token. Giving another, or any of the next three,
                turns sampling on.
            top_k: Sample from this many of the likeliest tokens; 0 for all.
            top_p: Sample from the fewest tokens whose probabilities add up to this.
            min_p: Sample from the tokens that are at least this share as likely as the likeliest.
            repetition_penalty: Above 1, makes the tokens that the context holds less likely.
            seed: Makes sampling repeatable.
            stop: Text that ends the answer, and is left out of it.
            stop_tokens: Ids or spellings of tokens that end it, beside the model's own.
            chat: Whether a string is a user's message, or text to continue. By default it is a
                message if the model has a chat template.
            template_variables: For the chat template, such as `tools` or `enable_thinking`.

        Raises:
            Error: The prompt is longer than `max_length`. If the answer outgrows it, the error
                follows the last piece that fits.
        """
        prompt_tokens = self.tokenize(prompt, chat=chat, template_variables=template_variables)
        answer = self._start(prompt_tokens)
        asked = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
        asked |= {"repetition_penalty": repetition_penalty, "seed": seed}
        given = {name: value for name, value in asked.items() if value is not None}
        defaults = self._config.settings
        sampler = Sampler(defaults, given, answer.tokens, self._config.banned_tokens())
        stops = StopStrings(defaults.get("stop_strings", []) if stop is None else stop)
        ends = self._end_tokens(stop_tokens)
        limit = defaults.get("max_new_tokens") if max_new_tokens is None else max_new_tokens
        count = _MAX_NEW_TOKENS if limit is None else whole_number("max_new_tokens", limit)
        continues = not (answer.source or self._is_chat(prompt, chat))
        stream = TextStream(self._tokenizer, prompt_tokens if continues else [])

        def write(generation: Generation) -> Iterator[str]:
            while generation.finish_reason is None and len(generation.tokens) < count:
                if self.max_length is not None and len(answer.tokens) > self.max_length:
                    yield stops.held
                    raise Error(f"the answer has filled the context of {self.max_length} tokens")
                token = sampler.choose(self._context.logits_after(answer))
                if not generation.tokens:
                    generation.reused_tokens = answer.reused
                answer.tokens.append(token)
                generation.tokens.append(token)
                piece = "" if token in ends else stops.add(stream.add(token))
                if token in ends or stops.found:
                    generation.finish_reason = "stop"
                yield piece
            generation.finish_reason = generation.finish_reason or "length"
            yield stops.held
            if generation.finish_reason == "length" and limit is None:
                message = f"the answer was cut at {count} tokens: give max_new_tokens"
                warnings.warn(message, RuntimeWarning, stacklevel=3)

        return Generation(write)

    def cancel(self) -> None:
        """Makes the step that another thread is in, such as a long prompt, raise Error soon."""
        self._context.decoder.cancel()

    def _is_chat(self, prompt: str | Messages, chat: bool | None) -> bool:
        return not isinstance(prompt, str) or (self._chat.has_template if chat is None else chat)

    def _start(self, prompt: list[int]) -> Answer:
        if not prompt:
            raise Error("the prompt is empty, and the model has no token to begin with")
        config, limit = self._config, self.max_length
        if limit is not None and len(prompt) > limit:
            raise Error(f"the prompt has {len(prompt)} tokens, and the context holds {limit}")
        if not self._context.decoder.has_encoder:
            return Answer([], list(prompt))
        first = config.tokens("decoder_start_token_id") or config.tokens("bos_token_id")
        if not first:
            raise Error("the model's generation_config.json must give decoder_start_token_id")
        return Answer(prompt, first + config.tokens("forced_bos_token_id"))

    def _end_tokens(self, stop_tokens: Iterable[int | str]) -> set[int | None]:
        # A model that was tuned for chat may name the end of its turn in the tokenizer alone.
        own = self._tokenizer.id_of(self._tokenizer.named.get("eos_token", ""))
        ends = {own, *self._config.tokens("eos_token_id")}
        for token in [stop_tokens] if isinstance(stop_tokens, str | int) else stop_tokens:
            found = self._tokenizer.id_of(token) if isinstance(token, str) else token
            if found is None:
                raise Error(f"{token!r} is not one token; give it as stop=")
            ends.add(whole_number("stop_tokens", found))
        return ends
