"""Makes the models that the benchmark and the full tests read, with the usual exporters.

    python -m bench.language.export FOLDER [NAME...]

Each model gets a folder of its own in FOLDER, and one that is there already is kept. This needs
requirements-export.txt, and for smol_gguf, llama-quantize on the PATH.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from huggingface_hub import snapshot_download

_SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_BLOCK_SIZE = 32  # as in Q4_0
_INT8_ACTIVATIONS = 4  # ONNX Runtime's accuracy level; llama.cpp quantises its activations too


def _checkpoint(repository: str) -> Path:
    return Path(snapshot_download(repository, allow_patterns=["*.json", "*.txt", "*.safetensors"]))


def _copy_settings(source: Path, target: Path) -> None:
    weights = shutil.ignore_patterns("*.onnx", "*.safetensors", "onnx")
    shutil.copytree(source, target, ignore=weights, dirs_exist_ok=True)


def _optimum(repository: str, task: str, _root: Path, target: Path) -> None:
    from optimum.exporters.onnx import main_export

    main_export(repository, target, task=f"{task}-with-past", do_validation=False)


def _genai(options: list[str], root: Path, target: Path) -> None:
    # The model builder needs a newer transformers than Optimum allows.
    packages = root / "builder_packages"
    if not packages.exists():
        pip = [sys.executable, "-m", "pip", "install", "--target", str(packages)]
        subprocess.run([*pip, "transformers>=5"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "int4"]
        command += ["-e", "cpu", "-i", str(_checkpoint(_SMOL)), "-o", str(target), "-c", scratch]
        command += ["--extra_options", "hf_token=false", f"block_size={_BLOCK_SIZE}"]
        command += [f"accuracy_level={_INT8_ACTIVATIONS}", "op_types_to_quantize=MatMul/Gather"]
        command += ["shared_embeddings=true", *options]
        ours = {"PYTHONPATH": str(packages), "ORT_DISABLE_TELEMETRY": "1"}
        subprocess.run(command, check=True, env={**os.environ, **ours})


def _four_bits(source: Path, target: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        str(source), block_size=_BLOCK_SIZE, is_symmetric=True, accuracy_level=_INT8_ACTIVATIONS
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def _smol_four_bits(root: Path, target: Path) -> None:
    source = make(root, "smol")
    _copy_settings(source, target)
    _four_bits(source / "model.onnx", target / "model.onnx")


def _smol_gguf(_root: Path, target: Path) -> None:
    from bench.language import gguf_file

    with tempfile.TemporaryDirectory() as scratch:
        gguf_file.write(_checkpoint(_SMOL), floats := Path(scratch, "f32.gguf"))
        # Left to itself, llama-quantize gives the head, which is the embedding too, 8 bits.
        for name, options in {"q4_0": ["--pure"], "q4_0_head8": []}.items():
            command = ["llama-quantize", *options, str(floats), str(target / f"{name}.gguf")]
            subprocess.run([*command, "Q4_0"], check=True)


def _whisper_int8(root: Path, target: Path) -> None:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    source = make(root, "whisper")
    _copy_settings(source, target)
    for name in ("encoder_model.onnx", "decoder_model_merged.onnx"):
        # The head is a Transpose of the embedding. Unless that is folded first, it stays a float
        # product, whose weights ONNX Runtime dequantises for every token.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(target / name)
        onnxruntime.InferenceSession(source / name, options)
        # Its ConvInteger is slower than its float convolution.
        quantize_dynamic(
            target / name,
            target / name,
            op_types_to_quantize=["MatMul", "Gather"],
            extra_options={"EnableSubgraph": True},
        )


def _minilm(_root: Path, target: Path) -> None:
    _copy_settings(_checkpoint("sentence-transformers/all-MiniLM-L6-v2"), target)
    files = ["onnx/model.onnx", "onnx/model_quantized.onnx"]
    exported = Path(snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files))
    shutil.copytree(exported / "onnx", target / "onnx")
    _four_bits(target / "onnx/model.onnx", target / "onnx/model_q4.onnx")


def _piper(_root: Path, target: Path) -> None:
    voices = Path(snapshot_download("rhasspy/piper-voices", allow_patterns=[f"{_VOICE}*"]))
    for suffix in ("", ".json"):
        shutil.copy(voices / f"{_VOICE}{suffix}", target / f"voice.onnx{suffix}")


# Like llama.cpp, a pruned head works out the last token's logits alone.
_LAST = "prune_lm_head=true"
# With its default algorithm, the builder misnames a shared 8-bit head, and writes an invalid graph.
_HEAD_8 = ["matmul_mixed_precision=last_matmul:int8", "algo_config=rtn"]

_RECIPES: dict[str, Callable[[Path, Path], None]] = {
    "smol": partial(_optimum, _SMOL, "text-generation"),
    "gpt2": partial(_optimum, "distilbert/distilgpt2", "text-generation"),
    "t5": partial(_optimum, "google-t5/t5-small", "text2text-generation"),
    "whisper": partial(_optimum, "openai/whisper-tiny", "automatic-speech-recognition"),
    "smol_q4": _smol_four_bits,
    "smol_genai_q4": partial(_genai, []),
    "smol_genai_q4_last": partial(_genai, [_LAST]),
    "smol_genai_q4_head8_last": partial(_genai, [_LAST, *_HEAD_8]),
    "smol_gguf": _smol_gguf,
    "whisper_int8": _whisper_int8,
    "minilm": _minilm,
    "piper": _piper,
}


def make(root: Path, name: str) -> Path:
    """Gives the model's folder. A failure leaves nothing behind."""
    if not (root / name).exists():
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root) as scratch:
            (draft := Path(scratch, name)).mkdir()
            _RECIPES[name](root, draft)
            draft.rename(root / name)
    return root / name


def main() -> None:
    parser = argparse.ArgumentParser(description="Exports the speech and language models.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(_RECIPES)} (all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(_RECIPES):
        parser.error(f"there is no model called {min(unknown)}")
    for name in arguments.names or _RECIPES:
        print(make(arguments.folder.absolute(), name), flush=True)


if __name__ == "__main__":
    main()
