"""What is measured: each trial's model, inputs and engines."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from bench.protocol import Array, BenchError, Feed, Json

SKIFF = "skiff"
_OURS = "bench.language.runners"

# A runner by the engine's name. The last one's outputs are the reference.
_DECODERS = {SKIFF: f"{_OURS}.decoder", "onnxruntime": f"{_OURS}.onnxruntime"}
_WITH_GENAI = {SKIFF: _DECODERS[SKIFF], "genai": f"{_OURS}.genai"} | _DECODERS
_BY_HAND = _DECODERS | {SKIFF: f"{_OURS}.predictor"}
_ONE_RUN = {SKIFF: "bench.runners.skiff", "onnxruntime": "bench.runners.onnxruntime"}

# As a share of the largest output. Two engines round activations to int8 differently, and each
# layer adds to the difference; the perplexity trial is the fine check of that.
_FLOATS, _INTEGERS = 1e-3, 0.15

_PROMPT, _STEPS, _GROWTH = 512, 128, 2000


@dataclass(frozen=True)
class Trial:
    title: str
    model: Path
    feeds: list[Feed]
    engines: dict[str, str]
    tolerance: float
    warm_ups: int = 1  # so many of the feeds are not timed
    tokens: int = 0  # in the timed feeds, where the figure is a rate
    settings: Json = field(default_factory=dict)
    timed: bool = True
    gguf: Path | None = None  # the same weights, for llama.cpp
    llama_flags: tuple[str, ...] = ()
    streams_weights: bool = False  # each token reads them all


def _model(root: Path, name: str) -> Path:
    if not (root / name).exists():
        folder = name.partition("/")[0]
        raise BenchError(f"no {root / name}: run python -m bench.language.export {root} {folder}")
    return root / name


@cache
def _passage(root: Path) -> Array:
    # The other commands can do without the package.
    from skiff.text._folder import Folder
    from skiff.text._tokenizer import Tokenizer

    text = Path(__file__).with_name("passage.txt").read_text(encoding="utf-8")
    return np.array(Tokenizer(Folder(_model(root, "smol_genai_q4_last"))).encode(text), np.int64)


def _text(root: Path, prompt: int, steps: int) -> Feed:
    tokens = np.resize(_passage(root), prompt + steps)
    return {"prompt": tokens[:prompt], "steps": tokens[prompt:]}


def _generate(root: Path) -> list[Trial]:
    return [
        Trial(
            f"SmolLM2 in 4 bits, head in {bits}: {_STEPS} tokens, one by one",
            _model(root, f"smol_genai_q4{head}_last"),
            [_text(root, 1, 4), _text(root, 1, _STEPS - 1)],
            _WITH_GENAI,
            _INTEGERS,
            tokens=_STEPS,
            gguf=root / f"smol_gguf/q4_0{head}.gguf",
            llama_flags=("-p", "0", "-n", str(_STEPS)),
            streams_weights=True,
        )
        for bits, head in {4: "", 8: "_head8"}.items()
    ]


def _prompt(root: Path) -> list[Trial]:
    trial = Trial(
        f"SmolLM2 in 4 bits: a prompt of {_PROMPT} tokens",
        _model(root, "smol_genai_q4_last"),
        [_text(root, 32, 0), _text(root, _PROMPT, 0)],
        _WITH_GENAI,
        _INTEGERS,
        tokens=_PROMPT,
        gguf=root / "smol_gguf/q4_0.gguf",
        llama_flags=("-p", str(_PROMPT), "-n", "0"),
    )
    return [trial]


def _first_prompt(root: Path) -> list[Trial]:
    title = "SmolLM2 in fp32: the first prompt after loading, of 16 tokens"
    return [Trial(title, _model(root, "smol"), [_text(root, 16, 0)], _DECODERS, _FLOATS, 0)]


def _by_hand(root: Path) -> list[Trial]:
    feeds = [_text(root, 1, 2), _text(root, 1, 31)]
    title = "SmolLM2 in {}: 32 tokens, with the cache passed by hand"
    models = [("fp32", "smol", _FLOATS), ("4 bits", "smol_genai_q4_last", _INTEGERS)]
    return [
        Trial(title.format(kind), _model(root, name), feeds, _BY_HAND, tolerance, tokens=32)
        for kind, name, tolerance in models
    ]


def _minilm(root: Path) -> list[Trial]:
    random = np.random.default_rng(0)
    rows = [
        random.integers(2000, 20000, (1, size)) for size in random.permutation(range(8, 129, 2))
    ]
    feeds = [
        {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0} for ids in rows
    ]
    title = "MiniLM in {}: 8 to 128 tokens, each length once"
    models = {"dynamic int8": "model_quantized", "4 bits": "model_q4"}
    return [
        Trial(
            title.format(kind), _model(root, f"minilm/onnx/{name}.onnx"), feeds, _ONE_RUN, _INTEGERS
        )
        for kind, name in models.items()
    ]


def _whisper(root: Path) -> list[Trial]:
    random = np.random.default_rng(0)
    start = np.array([50258, 50259, 50359, 50363])  # transcribe English, without timestamps
    feeds = [
        {
            "input_features": random.normal(0, 0.3, (1, 80, 3000)).astype(np.float32),
            "prompt": start,
            "steps": random.integers(300, 5000, steps),
        }
        for steps in (2, 24, 72)
    ]
    title = "Whisper-tiny in dynamic int8: 30 s of features, then 24 or 72 tokens"
    return [Trial(title, _model(root, "whisper_int8"), feeds, _DECODERS, _INTEGERS)]


def _piper(root: Path) -> list[Trial]:
    def feed(phonemes: int) -> Feed:
        ids = np.zeros((1, 2 * phonemes + 1), np.int64)  # a blank follows each
        ids[0, ::2] = [1, *np.random.default_rng(phonemes).integers(14, 39, phonemes - 1), 2]
        without_noise = np.array([0, 1, 0], np.float32)
        return {"input": ids, "input_lengths": np.array([ids.size]), "scales": without_noise}

    title = "Piper: 16 to 64 phonemes, each length once"
    feeds = [feed(phonemes) for phonemes in (8, 40, 16, 64, 28, 52)]
    return [Trial(title, _model(root, "piper/voice.onnx"), feeds, _ONE_RUN, 1e-2)]


def _growth(root: Path) -> list[Trial]:
    # Keys and values of 30 layers, 3 heads and 64 channels, in fp32.
    cache_mib = _GROWTH * 2 * 30 * 3 * 64 * 4 / 2**20
    titles = {8: "8 tokens", 8 + _GROWTH: f"{_GROWTH} more, whose cache is {cache_mib:.1f} MiB"}
    engines = {name: _WITH_GENAI[name] for name in (SKIFF, "genai")}
    trial = partial(Trial, engines=engines, tolerance=_INTEGERS, timed=False)
    model = _model(root, "smol_genai_q4_last")
    return [
        trial(f"SmolLM2 in 4 bits: memory after {title}", model, [_text(root, 1, count - 1)])
        for count, title in titles.items()
    ]


def _perplexity(root: Path) -> list[Trial]:
    feeds = [_text(root, len(_passage(root)), 0)]
    title = f"SmolLM2 in 4 bits, from {{}}: perplexity of {len(_passage(root))} tokens"
    trial = partial(Trial, settings={"score": True}, timed=False)
    return [
        trial(title.format(exporter), _model(root, name), feeds, _DECODERS, 0.01)
        for exporter, name in {"GenAI's builder": "smol_genai_q4", "Optimum": "smol_q4"}.items()
    ]


PARTS: dict[str, Callable[[Path], list[Trial]]] = {
    "generate": _generate,
    "prompt": _prompt,
    "first": _first_prompt,
    "by-hand": _by_hand,
    "minilm": _minilm,
    "whisper": _whisper,
    "piper": _piper,
    "growth": _growth,
    "perplexity": _perplexity,
}
