"""Cancels a Decoder from another thread."""

import threading

import pytest

import skiff


def feed_until_cancelled(decoder, tokens, length):
    """Feeds the tokens and rewinds to `length`, until a call fails as cancelled."""
    stopped = threading.Event()

    def keep_cancelling():
        while not stopped.wait(0.001):
            decoder.cancel()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    try:
        with pytest.raises(skiff.Error, match="cancelled"):  # noqa: PT012
            while True:
                decoder.feed(tokens)
                decoder.rewind(length)
    finally:
        stopped.set()
        canceller.join()
