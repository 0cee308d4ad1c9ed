"""Says a text in one of Piper's voices: speak.py VOICE.onnx TEXT SPEECH.wav

VOICE.onnx.json lies beside the voice. The libraries are in requirements-speech.txt.
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import ArrayLike
from piper.phoneme_ids import phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

import skiff

PAUSE_SECONDS = 0.2

voice, text, output = sys.argv[1:]
config = json.loads(Path(f"{voice}.json").read_bytes())
if config.get("phoneme_type", "espeak") != "espeak":
    sys.exit("This voice does not take eSpeak's phonemes.")
rate = config["audio"]["sample_rate"]
scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
predictor = skiff.Predictor(voice, seed=0)  # a voice draws noise; the seed makes it repeatable

with soundfile.SoundFile(output, "w", rate, channels=1) as speech:
    for sentence in EspeakPhonemizer().phonemize(config["espeak"]["voice"], text):
        ids = phonemes_to_ids(sentence, config["phoneme_id_map"])
        inputs: dict[str, ArrayLike] = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array(scales, np.float32),
        }
        if config["num_speakers"] > 1:
            inputs["sid"] = np.zeros(1, np.int64)  # the first speaker
        speech.write(np.zeros(int(PAUSE_SECONDS * rate)))
        speech.write(predictor.run(inputs)["output"].ravel())
