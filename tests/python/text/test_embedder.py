"""skiff.text.Embedder, on encoders whose vectors a test can work out."""

import numpy as np
import pytest
import safetensors.numpy
import text_models as models
from numpy.testing import assert_allclose, assert_array_equal
from text_models import EMBEDDING, END, START, WIDTH

import skiff
from skiff.text import Embedder

TEXTS = ["a short one", "", "é", "Quite the longest of them all, by far", "zz", "a short one"]
MEAN = {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}


def modules(*kinds):
    return [
        {"path": f"{i}_{kind}" * (i > 0), "type": f"sentence_transformers.models.{kind}"}
        for i, kind in enumerate(["Transformer", "Pooling", *kinds])
    ]


@pytest.fixture
def make(tmp_path):
    def embedder(files=None, model=None, **options):
        usual = {"modules.json": modules(), "1_Pooling/config.json": MEAN}
        usual |= {"tokenizer.json": models.framing_tokenizer()}
        usual |= {"onnx/model.onnx": model or models.encoder()}
        return Embedder(models.write(tmp_path, usual | (files or {})), threads=1, **options)

    return embedder


def vectors(text):
    return EMBEDDING[[START, *text.encode(), END]]


def unit(vector):
    return vector / np.linalg.norm(vector)


def assert_each(embedder, expected):
    found = embedder.embed(iter(TEXTS))
    assert found.dtype == np.float32
    assert_allclose(found, [expected(vectors(text)) for text in TEXTS], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (MEAN, lambda x: x.mean(0)),
        ({"pooling_mode_cls_token": True}, lambda x: x[0]),
        ({"pooling_mode_max_tokens": True}, lambda x: x.max(0)),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda x: x.mean(0) * np.sqrt(len(x))),
        ({"pooling_mode_lasttoken": True}, lambda x: x[-1]),
        (
            {"pooling_mode_weightedmean_tokens": True},
            lambda x: np.average(x, 0, weights=range(1, len(x) + 1)),
        ),
        (MEAN | {"pooling_mode_max_tokens": True}, lambda x: [*x.max(0), *x.mean(0)]),
        ({"pooling_mode": "cls"}, lambda x: x[0]),
        ({"pooling_mode": ["mean", "cls"]}, lambda x: [*x.mean(0), *x[0]]),
    ],
)
def test_pooling(make, settings, expected):
    assert_each(make({"1_Pooling/config.json": settings}), expected)


def test_normalising_and_the_callers_choices(make):
    files = {"modules.json": modules("Normalize")}
    assert_each(make(files), lambda x: unit(x.mean(0)))
    assert_each(make(files, normalize=False, pooling="max"), lambda x: x.max(0))
    assert_each(make(normalize=True), lambda x: unit(x.mean(0)))


def test_a_dense_layer(make):
    weights = {"linear.weight": EMBEDDING[:3], "linear.bias": np.float32([1, 2, 3])}
    files = {
        "modules.json": modules("Dense", "Normalize"),
        "2_Dense/config.json": {"activation_function": "torch.nn.modules.activation.Tanh"},
        "2_Dense/model.safetensors": safetensors.numpy.save(weights),
    }
    assert_each(make(files), lambda x: unit(np.tanh(EMBEDDING[:3] @ x.mean(0) + [1, 2, 3])))


def test_a_graph_that_pools_by_itself(make):
    model = models.encoder("pooled", output="token_embeddings")
    assert_each(make(model=model), lambda x: 2 * x[0])
    assert_each(make(model=model, pooling="mean"), lambda x: x.mean(0))


@pytest.mark.parametrize(
    ("architecture", "expected"),
    [("BertModel", lambda x: x.mean(0)), ("LlamaForCausalLM", lambda x: x[-1])],
)
def test_a_guess_at_the_pooling_is_reported(make, architecture, expected):
    files = {"modules.json": None, "1_Pooling/config.json": None}
    with pytest.warns(RuntimeWarning, match="does not say how to pool") as caught:
        embedder = make(files | {"config.json": {"architectures": [architecture]}})
    assert caught[0].filename == __file__
    assert_each(embedder, expected)


@pytest.mark.parametrize("shape", [("batch", "n"), (1, "n"), (2, 48), ("batch", 48)])
def test_padding_is_masked(make, shape):
    assert_each(make(model=models.encoder("mixing", shape)), lambda x: x.mean(0) + x.sum(0))


@pytest.mark.parametrize("kind", ["int8", "maskless"])
def test_no_vector_depends_on_its_neighbours(make, kind):
    embedder = make(model=models.encoder(kind))
    assert_array_equal(embedder.embed(TEXTS), [embedder.embed(text) for text in TEXTS])


def test_texts_of_like_length_share_a_batch(make, monkeypatch):
    embedder, shapes, run = make(model=models.encoder("mixing")), [], skiff.Predictor.run
    embedder.embed(TEXTS)

    def noting(self, inputs):
        shapes.append(inputs["input_ids"].shape)
        return run(self, inputs)

    monkeypatch.setattr(skiff.Predictor, "run", noting)
    embedder.embed(["a", "b" * 498, "cc", "d" * 490, "e" * 2000])
    assert shapes == [(1, 2002), (2, 500), (2, 4)]


def test_one_text_and_none(make):
    assert (make().embed("a").shape, make().embed([]).shape) == ((WIDTH,), (0, WIDTH))


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"sentence_bert_config.json": {"max_seq_length": 6}}, {}),
        ({"sentence_bert_config.json": {"max_seq_length": 4}}, {"max_length": 6}),
        ({"tokenizer_config.json": {"model_max_length": 6}}, {}),
        (
            {
                "sentence_bert_config.json": {"max_seq_length": None},
                "tokenizer_config.json": {"model_max_length": int(1e30)},
                "config.json": {"max_position_embeddings": 6},
            },
            {},
        ),
        ({}, {"model": models.encoder(shape=(1, 6))}),
    ],
)
def test_a_long_text_is_cut_only_on_request(make, files, options):
    with pytest.raises(skiff.Error, match="text 1 has 7 tokens, and the model takes 6"):
        make(files, **options).embed(["abcd", "abcde"])
    cut = make(files, truncate=True, **options).embed("abcdefgh")
    assert_allclose(cut, vectors("abcd").mean(0), atol=1e-6)


def test_prompts_case_and_width(make):
    settings = {"prompts": {"query": "Q: "}, "default_prompt_name": "query", "truncate_dim": 3}
    files = {"config_sentence_transformers.json": settings}
    embedder = make(files | {"sentence_bert_config.json": {"do_lower_case": True}})
    assert_allclose(embedder.embed("Ab"), vectors("q: ab").mean(0)[:3], atol=1e-6)
    assert_allclose(embedder.embed("Ab", prompt=""), vectors("ab").mean(0)[:3], atol=1e-6)


def test_a_prompt_that_is_not_pooled(make):
    embedder = make({"1_Pooling/config.json": MEAN | {"include_prompt": False}})
    assert_allclose(embedder.embed("ab", prompt="Q: "), vectors("ab")[1:].mean(0), atol=1e-6)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1_Pooling/config.json": None}, "lacks 1_Pooling/config.json"),
        ({"1_Pooling/config.json": {"pooling_mode": "median"}}, "pooling is one of"),
        ({"modules.json": modules("LSTM")}, "has a LSTM module"),
        ({"modules.json": modules("Dense")}, "2_Dense needs a model.safetensors"),
        ({"modules.json": [{"type": "Pooling", "path": "../other"}]}, "outside its folder"),
        ({"onnx/model.onnx": models.encoder(output="logits")}, "no token_embeddings or"),
        ({"tokenizer.json": models.byte_tokenizer()}, "text 1 has no tokens"),
    ],
)
def test_what_would_give_a_wrong_vector_is_refused(make, files, message):
    with pytest.raises(skiff.Error, match=message):
        make(files).embed(TEXTS)
