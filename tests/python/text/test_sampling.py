"""How Generator chooses tokens, on a model that always gives the same four their odds."""

import numpy as np
import pytest
import text_models as models

import skiff
from skiff.text import Generator

ODDS = np.array([0.5, 0.25, 0.15, 0.1])


def generator(folder, logits=None, **defaults):
    table = np.full((models.VOCABULARY,) * 2, -1000, np.float32)
    table[:, list(b"abcd")] = np.log(ODDS) if logits is None else logits
    files = models.language_model(models.decoder(table), generation_config=defaults)
    return Generator(models.write(folder, files), threads=1)


def text(source, count, prompt="?", **settings):
    return "".join(source.generate(prompt, max_new_tokens=count, **settings))


@pytest.mark.parametrize(
    ("defaults", "given", "odds"),
    [
        ({}, {}, [1, 0, 0, 0]),
        ({"temperature": 0.5, "top_k": 2}, {}, [1, 0, 0, 0]),
        ({"do_sample": True}, {}, ODDS),
        ({"do_sample": True}, {"temperature": 0}, [1, 0, 0, 0]),
        ({"do_sample": True, "temperature": 0.5, "top_p": None}, {}, ODDS**2),
        ({"do_sample": True, "top_k": 1}, {"top_k": 0}, ODDS),
        ({"do_sample": True, "suppress_tokens": [97], "bad_words_ids": [[99]]}, {}, [0, 5, 0, 2]),
        ({}, {"temperature": 2}, ODDS**0.5),
        ({}, {"temperature": 1e-320}, [1, 0, 0, 0]),
        ({}, {"top_k": 2}, [2, 1, 0, 0]),
        ({}, {"top_p": 0.8}, [10, 5, 3, 0]),
        ({}, {"top_p": 0}, [1, 0, 0, 0]),
        ({}, {"min_p": 0.4}, [2, 1, 0, 0]),
        # Top-p sees the odds that the temperature and top-k leave.
        ({}, {"top_k": 3, "top_p": 0.8}, [2, 1, 0, 0]),
        ({}, {"temperature": 0.5, "top_p": 0.8}, [4, 1, 0, 0]),
    ],
)
def test_the_shares_of_the_tokens(tmp_path, defaults, given, odds):
    drawn = text(generator(tmp_path, **defaults), 600, seed=1, **given)
    counts, shares = np.array([drawn.count(letter) for letter in "abcd"]), odds / np.sum(odds)
    assert np.all(np.abs(counts - 600 * shares) <= 3 * np.sqrt(600 * shares * (1 - shares)))


def test_a_seed_repeats_and_no_seed_does_not(tmp_path):
    source = generator(tmp_path, do_sample=True)
    assert text(source, 60, seed=5) == text(source, 60, seed=5) != text(source, 60, seed=6)
    assert text(source, 60) != text(source, 60)


@pytest.mark.parametrize("logits", [[4, 3, 2.5, 1], [-2, -3, -3.5, -9]])
def test_the_penalty_counts_each_token_of_the_context_once(tmp_path, logits):
    source = generator(tmp_path, logits, repetition_penalty=2)
    assert text(source, 5) == "abcaa"
    assert text(source, 3, prompt="b") == "aca"
    assert text(source, 3, repetition_penalty=1) == "aaa"


def test_a_nan_is_not_taken_for_a_token(tmp_path):
    with pytest.raises(skiff.Error, match="best logit is nan"):
        text(generator(tmp_path, [1, np.nan, 0, 0]), 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", -1),
        ("temperature", float("nan")),
        ("temperature", "0,7"),
        ("top_k", 1.5),
        ("top_p", 90),
        ("min_p", -0.1),
        ("repetition_penalty", 0),
    ],
)
def test_a_bad_setting_is_named(tmp_path, name, value):
    with pytest.raises(skiff.Error, match=f"'{name}' must be"):
        generator(tmp_path).generate("?", **{name: value})
    with pytest.raises(skiff.Error, match=f"'{name}' must be"):
        generator(tmp_path, **{name: value}).generate("?")


def test_settings_that_are_not_applied_are_reported(tmp_path):
    with pytest.warns(RuntimeWarning, match="does not apply the model's num_beams, bad_words_ids$"):
        generator(tmp_path, num_beams=4, min_length=0, bad_words_ids=[[1, 2]])
