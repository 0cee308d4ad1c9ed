"""Trained models, which are exported on first use and kept."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import skiff
from bench.language import export
from bench.language.runners import onnxruntime as peer
from bench.runners import Job
from skiff.text import Embedder, Generator

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[3]
JFK = "ask not what your country can do for you ask what you can do for your country"


def exported(name):
    root = Path(os.environ.get("SKIFF_LANGUAGE_MODELS") or ROOT / "build/language")
    return export.make(root, name)


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def words(text):
    return " ".join("".join(filter(str.isalpha, word)) for word in text.lower().split())


def greedy_tokens(generator, prompt):
    generation = generator.generate(prompt, max_new_tokens=64, temperature=0)
    assert len("".join(generation)) > 100
    assert len(generation.tokens) == 64
    return generation.tokens


@pytest.mark.parametrize("name", ["smol", "gpt2"])
def test_greedy_text_is_onnx_runtimes(name):
    generator, prompt = Generator(exported(name)), "Tell me a long story about a lighthouse. Once"
    tokens, start = greedy_tokens(generator, prompt), generator.tokenize(prompt)
    # If each token is the likeliest after those before it, the greedy texts are the same.
    session = peer.Session(Job(str(exported(name)), 1, {}, [], []))
    logits = session.logits(np.array(start + tokens[:-1]))
    assert logits[len(start) - 1 :].argmax(axis=1).tolist() == tokens


@pytest.mark.parametrize("name", ["decoder_model_merged.onnx", "decoder_model.onnx"])
def test_t5s_greedy_text_is_onnx_runtimes(name):
    folder = exported("t5")
    passage = (ROOT / "bench/language/passage.txt").read_text(encoding="utf-8")
    generator, prompt = Generator(folder / name), f"translate English to German: {passage[:420]}"
    tokens, source = greedy_tokens(generator, prompt), np.array([generator.tokenize(prompt)])
    mask = np.ones_like(source)
    encoder = onnxruntime.InferenceSession(folder / "encoder_model.onnx")
    (states,) = encoder.run(None, {"input_ids": source, "attention_mask": mask})
    feed = {"input_ids": np.array([[0, *tokens[:-1]]]), "encoder_hidden_states": states}
    decoder = onnxruntime.InferenceSession(folder / "decoder_model.onnx")
    (logits,) = decoder.run(["logits"], feed | {"encoder_attention_mask": mask})
    assert logits[0].argmax(axis=1).tolist() == tokens


@pytest.mark.parametrize("name", ["smol_q4", "smol_genai_q4", "smol_genai_q4_head8_last"])
def test_four_bits_answer_a_question(name):
    generation = Generator(exported(name)).generate("What is the capital of France?", stop=".")
    assert "Paris" in "".join(generation)


@pytest.mark.parametrize("name", ["smol_q4", "smol_genai_q4"])
def test_opencl_gives_the_cpus_greedy_text_up_to_a_near_tie(name):
    near_tie = 0.5  # the CPU rounds inputs to int8, as the file allows
    tokens = Generator(exported(name)).tokenize("The capital of France is Paris. The capital of")
    on_gpu = skiff.Decoder(exported(name), device="opencl", strict=True)
    on_cpu, exact = skiff.Decoder(exported(name)), skiff.Decoder(exported(name), precision="fp32")
    for _ in range(24):
        found, wanted = on_gpu.feed(tokens), on_cpu.feed(tokens)
        np.testing.assert_allclose(found, exact.feed(tokens), atol=2e-3)
        assert wanted[found.argmax()] > wanted.max() - near_tie
        tokens = [wanted.argmax()]


@pytest.mark.parametrize("variant", ["", "quantized", "q4"])
def test_minilm_finds_the_sentence_that_means_the_same(variant):
    embedder = Embedder(exported("minilm"), variant=variant)
    texts = ["A man is eating food.", "Rain is due tomorrow in the north.", "Someone has a meal."]
    vectors = embedder.embed(texts)
    np.testing.assert_allclose(vectors, [embedder.embed(text) for text in texts], atol=1e-5)
    itself, other, same = vectors @ vectors[0]
    assert (itself, embedder.max_length) == (pytest.approx(1), 256)
    assert same > other + 0.3


@pytest.mark.parametrize("name", ["whisper", "whisper_int8"])
def test_whisper_transcribes(data, name):
    assert JFK in words(example("transcribe.py", exported(name), data / "audio/jfk.wav"))


def test_whisper_takes_any_rate_channels_and_length(data, tmp_path):
    import soundfile
    import soxr

    speech, rate = soundfile.read(data / "audio/jfk.wav")
    right = soxr.resample(np.concatenate([speech, np.zeros(17 * rate), speech]), rate, 44100)
    soundfile.write(tmp_path / "long.wav", np.stack([0 * right, right], axis=1), 44100, "PCM_24")
    assert (
        words(example("transcribe.py", exported("whisper"), tmp_path / "long.wav")).count(JFK) == 2
    )


def test_whisper_hears_what_piper_says(tmp_path):
    text = "The weather is nice today. We will go to the park."
    example("speak.py", exported("piper") / "voice.onnx", text, tmp_path / "speech.wav")
    assert words(example("transcribe.py", exported("whisper"), tmp_path / "speech.wav")) == words(
        text
    )
