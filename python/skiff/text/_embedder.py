"""Gives texts their vectors."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from skiff._errors import Error
from skiff._paths import AnyPath
from skiff._predictor import Predictor
from skiff.text._checks import whole_number
from skiff.text._folder import Folder
from skiff.text._graphs import embedding_graph
from skiff.text._inputs import fixed_sizes, token_inputs
from skiff.text._pooling import Floats, Pooling, normalized
from skiff.text._tokenizer import Tokenizer

_POOLED = "sentence_embedding"
_PER_TOKEN = ("token_embeddings", "last_hidden_state")
_BATCH_TOKENS = 1024  # enough rows for a matrix product's full speed; more would only take memory
_ROUNDING = 1e-4  # of a vector's largest element; another int8 scale moves it a hundred times more
_NO_LIMIT = 10**9  # transformers writes 1e30 for a tokenizer without a limit


def _length_limit(folder: Folder) -> int | None:
    if own := folder.settings("sentence_bert_config.json").get("max_seq_length"):
        return whole_number("max_seq_length", own, 1)
    files = {"model_max_length": "tokenizer_config.json", "max_position_embeddings": "config.json"}
    values = {name: folder.settings(file).get(name, -1) for name, file in files.items()}
    limits = [whole_number(name, value, -1) for name, value in values.items()]
    return min((limit for limit in limits if 0 < limit < _NO_LIMIT), default=None)


def _choose_output(names: list[str], may_be_pooled: bool) -> str:
    for name in [_POOLED] * may_be_pooled + [*_PER_TOKEN]:
        if name in names:
            return name
    if len(names) > 1 or names[0] in ("logits", _POOLED):
        raise Error(f"the model gives {names}, and no {' or '.join(_PER_TOKEN)} to pool")
    return names[0]


class Embedder:
    """Gives each text the vector that sentence-transformers does.

    Args:
        source: A folder, a file in one, or an `hf://` address of either.
        variant: Which of a folder's models to open: "quantized" for model_quantized.onnx. The
            default is the one without a suffix, or the only one.
        pooling: "mean", "cls", "max", "lasttoken", "weightedmean" or "mean_sqrt_len_tokens", in
            place of the model's own.
        normalize: Whether vectors have length 1, in place of the model's own choice.
        max_length: The most tokens in a text, in place of the model's own limit.
        truncate: Cut a longer text to that, which is otherwise an error.
        options: Predictor's, such as `threads`.
    """

    def __init__(
        self,
        source: AnyPath,
        *,
        variant: str | None = None,
        pooling: str | None = None,
        normalize: bool | None = None,
        max_length: int | None = None,
        truncate: bool = False,
        **options: Any,
    ) -> None:
        folder = Folder(source)
        self._predictor = Predictor(embedding_graph(folder, variant), **options)
        self._inputs = self._predictor.inputs
        self._fixed_batch, fixed_length = fixed_sizes(self._inputs)
        own = _length_limit(folder)
        limit = own if max_length is None else whole_number("max_length", max_length, 1)
        self.max_length: int | None = min(filter(None, [limit, fixed_length]), default=None)
        """The most tokens in a text, with the special ones around it."""
        self._tokenizer = Tokenizer(folder, self.max_length if truncate else None)
        outputs = [info.name for info in self._predictor.outputs]
        self._output = _choose_output(outputs, pooling is None and normalize is not False)
        self._pooling = None if self._output == _POOLED else Pooling(folder, pooling)
        own_choice = bool(self._pooling and self._pooling.normalizes)
        self._normalize = own_choice if normalize is None else normalize
        self._lowers = folder.settings("sentence_bert_config.json").get("do_lower_case")
        settings = folder.settings("config_sentence_transformers.json")
        self.prompts: dict[str, str] = settings.get("prompts", {})
        """The model's own prompts by name, such as "query"."""
        self._default_prompt = self.prompts.get(settings.get("default_prompt_name", "")) or ""
        width = settings.get("truncate_dim")
        self._width = None if width is None else whole_number("truncate_dim", width, 1)

    def embed(self, texts: str | Iterable[str], *, prompt: str | None = None) -> Floats:
        """Returns float32 [texts, dimensions], or one vector for one string.

        Args:
            texts: No text's vector depends on the others.
            prompt: Goes before each text, as in `prompt=embedder.prompts["query"]`. The default
                is the model's own, if it has one.

        Raises:
            Error: A text is too long. Nothing has been computed by then.
        """
        if isinstance(texts, str):
            return np.asarray(self.embed([texts], prompt=prompt)[0])
        prompt = self._default_prompt if prompt is None else prompt
        rows = [self._checked_tokens(index, prompt, text) for index, text in enumerate(texts)]
        if not rows:
            return np.stack(self._run(self._probes()[:1]))[:0]
        first = self._first_pooled(prompt)
        vectors: dict[int, Floats] = {}
        for batch in self._batches(rows):
            vectors.update(zip(batch, self._run([rows[i] for i in batch], first), strict=True))
        return np.stack([vectors[index] for index in range(len(rows))])

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text.lower() if self._lowers else text)

    def _checked_tokens(self, index: int, prompt: str, text: str) -> list[int]:
        if not isinstance(text, str):
            raise TypeError(f"text {index} is {type(text).__name__}, not a string")
        tokens = self._tokens(prompt + text)
        if not tokens:
            raise Error(f"text {index} has no tokens, so it has no vector")
        if self.max_length is not None and len(tokens) > self.max_length:
            raise Error(
                f"text {index} has {len(tokens)} tokens, and the model takes {self.max_length}: "
                "split it, or open the Embedder with truncate=True"
            )
        return tokens

    def _first_pooled(self, prompt: str) -> int:
        if not prompt or not self._pooling or self._pooling.includes_prompt:
            return 0
        tokens = self._tokens(prompt)
        return len(tokens) - any(token in self._tokenizer.special for token in tokens[-1:])

    def _batches(self, rows: Sequence[list[int]]) -> Iterator[list[int]]:
        """The rows' indices. Texts of like length go together, so that little is padding."""
        order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
        budget = _BATCH_TOKENS if len(rows) > 1 and self._may_batch else 0
        start = 0
        while start < len(order):
            count = max(1, budget // len(rows[order[start]]))
            yield order[start : start + count]
            start += count

    def _probes(self) -> list[list[int]]:
        """Two unlike rows of ordinary tokens."""
        longest = min(self.max_length or 12, 12)
        tokens = np.linspace(0.3, 0.7, 2 * longest) * len(self._tokenizer)
        return [[int(token) for token in row] for row in (tokens[:longest:3], tokens[longest:])]

    @functools.cached_property
    def _may_batch(self) -> bool:
        """Whether the model keeps the rows of a batch apart.

        Dynamic int8 does not: it takes one scale from all of them, padding included. Nor does a
        model that ignores its mask. A trial finds every such cause, however the graph spells it.
        """
        if self._fixed_batch:
            return False
        rows = self._probes()
        try:
            together = np.stack(self._run(rows))
        except Error:  # a batch of one is built into the graph
            return False
        alone = np.stack([self._run([row])[0] for row in rows])
        return bool(np.abs(together - alone).max() <= _ROUNDING * np.abs(alone).max())

    def _run(self, rows: Sequence[list[int]], first: int = 0) -> list[Floats]:
        output = self._predictor.run(token_inputs(self._inputs, rows))[self._output]
        vectors = list(output[: len(rows)].astype(np.float32, copy=False))
        if self._pooling:
            if output.ndim != 3:
                raise Error(f"'{self._output}' has the shape {output.shape}: no vector per token")
            vectors = [
                self._pooling(tokens[: len(row)], min(first, len(row) - 1))
                for tokens, row in zip(vectors, rows, strict=True)
            ]
        if self._normalize:
            vectors = [normalized(vector) for vector in vectors]
        return [vector[: self._width] for vector in vectors]
