"""Prints what is said in a sound file: transcribe.py WHISPER_FOLDER SOUND.wav

The folder is Optimum's export of Whisper. The libraries are in requirements-speech.txt.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from transformers import WhisperFeatureExtractor, WhisperTokenizerFast

import skiff

RATE = 16000
WINDOW = 30 * RATE  # what Whisper hears at once
PAUSE = RATE // 5
SILENCE = 1e-4  # below this level, Whisper would make words up

folder, sound = sys.argv[1:]
config = json.loads(Path(folder, "generation_config.json").read_bytes())
features = WhisperFeatureExtractor.from_pretrained(folder)
tokenizer = WhisperTokenizerFast.from_pretrained(folder, clean_up_tokenization_spaces=False)
decoder = skiff.Decoder(folder)


def windows(samples: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    """Cuts at the quietest moment of each window's last third, which spares the words."""
    while len(samples) > WINDOW:
        start = 2 * WINDOW // 3
        loudness = np.square(samples[start:WINDOW]).reshape(-1, PAUSE).sum(axis=1)
        cut = start + PAUSE * int(loudness.argmin()) + PAUSE // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def transcribe(samples: NDArray[np.float32]) -> str:
    decoder.encode(dict(features(samples, sampling_rate=RATE, return_tensors="np")))
    logits = decoder.feed([config["decoder_start_token_id"]])
    if config.get("is_multilingual"):
        language = max(config["lang_to_id"].values(), key=lambda token: logits[token])
        decoder.feed([language, config["task_to_id"]["transcribe"]])
    logits = decoder.feed([config["no_timestamps_token_id"]])
    logits[config["begin_suppress_tokens"]] = -np.inf
    while len(decoder.tokens) < config["max_length"]:
        logits[config["suppress_tokens"]] = -np.inf
        if (token := int(logits.argmax())) == config["eos_token_id"]:
            break
        logits = decoder.feed([token])
    else:
        print("This part was cut short: it filled Whisper's context.", file=sys.stderr)
    return str(tokenizer.decode(decoder.tokens, skip_special_tokens=True)).strip()


channels, rate = soundfile.read(sound, dtype="float32", always_2d=True)
for window in windows(soxr.resample(channels.mean(axis=1), rate, RATE)):
    if np.abs(window).max(initial=0) > SILENCE:
        print(transcribe(window), flush=True)
