"""Each engine's way with a decoder, as a runner for bench.worker.

A run starts from an empty cache. It encodes the feed's "input_features" if there are any, reads its
"prompt", and then takes its "steps" one token at a time, so every engine does the same work. It
gives the last logits or, with the setting "score", the log-probability of each token of the prompt
after the first. The job's model is a folder.
"""

import numpy as np

from bench.protocol import Array


def log_probabilities(logits: Array, tokens: Array) -> Array:
    """`logits` has a row for each token, which predicts the next."""
    rows = logits[:-1] - logits[:-1].max(axis=1, keepdims=True)
    totals = np.log(np.exp(rows).sum(axis=1, dtype=np.float64))
    return np.asarray(rows[np.arange(len(rows)), tokens[1:]] - totals)
