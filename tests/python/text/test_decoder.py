"""skiff.Decoder, and a Predictor whose caller passes the cache in and out."""

import json

import decoder_models as models
import numpy as np
import onnx
import pytest
from decoder_cancelling import feed_until_cancelled
from decoder_models import DEPTH, POSITIONS, VOCABULARY
from onnxruntime.quantization import quantize_dynamic

import skiff

TOKENS = np.random.default_rng(1).integers(0, VOCABULARY, 330).tolist()
RECOGNISED = ["plain", "fused", "filled", "capped", "merged_heads"]
# These repeat their heads or mask their scores as op::Attention does not.
STYLES = [*RECOGNISED, "dealt", "tiled", "faint"]


def assert_close(found, wanted):
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, atol=5e-5)


@pytest.mark.parametrize("style", STYLES)
def test_any_cut_of_the_tokens_gives_the_logits_of_one_run(tmp_path, style):
    wanted = models.logits_at_once(models.language_model(tmp_path, style), TOKENS)
    decoder = skiff.Decoder(tmp_path, threads=2)
    done = 0
    # Padded steps, several steps in one call, and a cache that has to grow.
    for count, all_logits in [
        (1, False),
        (11, True),
        (1, True),
        (150, True),
        (3, False),
        (164, False),
    ]:
        found = decoder.feed(TOKENS[done : done + count], all_logits)
        done += count
        assert_close(found, wanted[done - count : done] if all_logits else wanted[done - 1])
    assert decoder.tokens == TOKENS


def test_a_windowed_cache_is_kept_whole(tmp_path):
    model = onnx.load(models.language_model(tmp_path, "windowed"))
    for attribute in (one for node in model.graph.node for one in node.attribute):
        if attribute.name == "sliding_window_cache":
            attribute.i = 0
    onnx.save(model, whole := tmp_path / "whole.data")
    wanted = models.logits_at_once(whole, TOKENS[:40])
    decoder = skiff.Decoder(tmp_path)
    assert_close(decoder.feed(TOKENS[:30], True), wanted[:30])
    decoder.rewind(12)
    for position in range(12, 40):
        assert_close(decoder.feed([TOKENS[position]]), wanted[position])


@pytest.mark.parametrize("style", ["plain", "fused", "tiled"])
@pytest.mark.parametrize("kept", [0, 1, 19, 20])
def test_a_rewound_context_forgets_the_rest(tmp_path, style, kept):
    other = [*TOKENS[:kept], 3, 1, 4]
    wanted = models.logits_at_once(models.language_model(tmp_path, style), other)
    decoder = skiff.Decoder(tmp_path)
    decoder.feed(TOKENS[:20])
    decoder.rewind(kept)
    assert_close(decoder.feed(np.array(other[kept:], np.int32)), wanted[-1])
    assert decoder.tokens == other


@pytest.mark.parametrize("device", ["reference", "opencl", "auto"])
def test_other_devices(tmp_path, device):
    wanted = models.logits_at_once(models.language_model(tmp_path), TOKENS[:5])
    decoder = skiff.Decoder(tmp_path, device=device, precision="fp32")
    assert_close(decoder.feed(TOKENS[:3]), wanted[2])
    for position in (3, 4):
        assert_close(decoder.feed([TOKENS[position]]), wanted[position])


def test_a_half_precision_export(tmp_path):
    wanted = models.logits_at_once(models.language_model(tmp_path, dtype=np.float16), TOKENS[:9])
    decoder = skiff.Decoder(tmp_path)
    decoder.feed(TOKENS[:8])
    found = decoder.feed(TOKENS[8:9])
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, wanted[-1], atol=2e-2)  # the peer rounds to fp16


def test_a_packed_file_and_an_open_model(tmp_path):
    path = models.language_model(tmp_path, "fused", limit=99)
    wanted = models.logits_at_once(path, TOKENS[:4])[-1]
    skiff.pack(path, tmp_path / "small.skiff")
    for source, limit in [(tmp_path / "small.skiff", 99), (skiff.load(path.read_bytes()), None)]:
        decoder = skiff.Decoder(source)
        assert decoder.max_length == limit
        assert_close(decoder.feed(TOKENS[:4]), wanted)


def test_decoders_of_one_model_share_its_weights(tmp_path):
    model = skiff.load(models.language_model(tmp_path))
    first, second = skiff.Decoder(model), skiff.Decoder(model)
    first.feed([1])
    alone = first.memory().weights
    second.feed([2])
    assert first.memory().weights == alone == second.memory().weights


@pytest.mark.parametrize("merged", [False, True])
def test_an_encoder_and_its_decoder(tmp_path, merged):
    models.translator(tmp_path, merged)
    decoder = skiff.Decoder(tmp_path)
    assert decoder.has_encoder
    with pytest.raises(skiff.Error, match="call encode before feed"):
        decoder.feed([1])
    for source, mask in [([5, 6, 7, 8], [1, 1, 1, 0]), ([9, 2], [1, 1])]:
        inputs = {"input_ids": np.int64([source]), "attention_mask": np.int64([mask])}
        wanted = models.logits_at_once(
            tmp_path / "decoder_model.onnx",
            TOKENS[:8],
            encoder_hidden_states=models.peer(tmp_path / "encoder_model.onnx").run(None, inputs)[0],
            encoder_attention_mask=inputs["attention_mask"],
        )
        decoder.encode(inputs)
        assert decoder.tokens == []
        assert_close(decoder.feed(TOKENS[:3], all_logits=True), wanted[:3])
        assert_close(decoder.feed(TOKENS[3:8], all_logits=True), wanted[3:])
        for kept in (2, 0):
            decoder.rewind(kept)
            assert_close(decoder.feed(TOKENS[kept:4]), wanted[3])


def test_a_merged_export_in_dynamic_int8_multiplies_only_integers(tmp_path):
    path = models.translator(tmp_path, merged=True)
    quantize_dynamic(
        path, path, op_types_to_quantize=["MatMul"], extra_options={"EnableSubgraph": True}
    )
    assert any(node.op_type == "DynamicQuantizeLinear" for node in onnx.load(path).graph.node)
    predictor = skiff.Predictor(path)
    feed = {one.name: np.zeros((1, models.HEADS, 0, DEPTH), np.float32) for one in predictor.inputs}
    feed |= {
        "input_ids": np.int64([[3, 1]]),
        "encoder_hidden_states": np.random.default_rng(0)
        .normal(size=(1, 5, models.WIDTH))
        .astype("f"),
        "encoder_attention_mask": np.ones((1, 5), np.int64),
        "use_cache_branch": np.array([False]),
    }
    kernels = [step.kernel for step in predictor.profile(feed)]
    assert kernels.count("matmul_dynamic") == 9
    name = "present.0.encoder.key"
    np.testing.assert_allclose(
        predictor.run(feed)[name], models.peer(path).run([name], feed)[0], atol=5e-5
    )


@pytest.mark.parametrize(
    ("missing", "message"),
    [("encoder_model.onnx", "needs its encoder"), ("decoder_with_past_model.onnx", "-with-past")],
)
def test_a_missing_part_is_named(tmp_path, missing, message):
    models.translator(tmp_path, merged=False)
    (tmp_path / missing).unlink()
    with pytest.raises(skiff.Error, match=f"{message}.*{missing}"):
        skiff.Decoder(tmp_path)


def test_an_input_that_it_cannot_fill_is_named(tmp_path):
    model = onnx.load(models.language_model(tmp_path))
    for node in model.graph.node:
        node.input[:] = ["pixels" if name == "attention_mask" else name for name in node.input]
    next(one for one in model.graph.input if one.name == "attention_mask").name = "pixels"
    with pytest.raises(skiff.Error, match="cannot fill the input 'pixels'"):
        skiff.Decoder(model.SerializeToString())


@pytest.mark.parametrize("limit", [30, None])
def test_a_context_past_the_limit_changes_nothing(tmp_path, limit):
    """Without a stated limit, the table of positions ends the context."""
    most = limit or POSITIONS
    tokens = (TOKENS * 2)[:most]
    wanted = models.logits_at_once(models.language_model(tmp_path, limit=limit), tokens)
    decoder = skiff.Decoder(tmp_path)
    decoder.feed(tokens[: most - 13])
    with pytest.raises(skiff.Error, match=f"{most}"):
        decoder.feed([1] * 14)
    assert_close(decoder.feed(tokens[most - 13 :]), wanted[-1])


@pytest.mark.parametrize("tokens", [[], [-1], [VOCABULARY], [2**40], [1] * 200 + [VOCABULARY]])
def test_bad_tokens_change_nothing(tmp_path, tokens):
    wanted = models.logits_at_once(models.language_model(tmp_path), TOKENS[:3])
    decoder = skiff.Decoder(tmp_path)
    decoder.feed(TOKENS[:2])
    with pytest.raises(skiff.Error):
        decoder.feed(tokens)
    for length in (-1, 3):
        with pytest.raises(skiff.Error, match="the context has 2"):
            decoder.rewind(length)
    assert_close(decoder.feed(TOKENS[2:3]), wanted[2])


@pytest.mark.parametrize(
    ("name", "settings", "limit"),
    [
        ("config.json", {"n_positions": 7}, 7),
        ("config.json", {"max_source_positions": 9, "max_target_positions": 7}, 7),
        ("config.json", {"n_positions": 7, "relative_attention_num_buckets": 32}, None),
        ("config.json", {"text_config": {"max_position_embeddings": 7}}, 7),
        ("config.json", {"n_positions": 7, "limit": [float("inf"), float("nan")]}, 7),
        ("genai_config.json", {"model": {"context_length": 7}}, 7),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_limit_comes_from_the_settings(tmp_path, name, settings, limit, encoding):
    models.language_model(tmp_path)
    (tmp_path / name).write_text(json.dumps(settings, indent=1), encoding, newline="\r\n")
    assert skiff.Decoder(tmp_path).max_length == limit
    assert skiff.Decoder(tmp_path, max_length=5).max_length == 5


def test_a_cancelled_call_changes_nothing(tmp_path):
    wanted = models.logits_at_once(models.language_model(tmp_path), TOKENS[:3])
    decoder = skiff.Decoder(tmp_path, device="reference")
    decoder.feed(TOKENS[:2])
    feed_until_cancelled(decoder, TOKENS, 2)
    assert_close(decoder.feed(TOKENS[2:3]), wanted[2])


@pytest.mark.parametrize("style", STYLES)
def test_a_caller_may_pass_the_cache_itself(tmp_path, style):
    """With a batch, whose second entry is padded on the left."""
    path = models.language_model(tmp_path, style)
    predictor, session = skiff.Predictor(path), models.peer(path)
    feed = {
        one.name: np.zeros((2, one.shape[1], 0, DEPTH), np.float32)
        for one in predictor.inputs
        if one.name.startswith("past")
    }
    total = 0
    for count in (5, 1, 1):
        total += count
        feed["input_ids"] = np.int64(TOKENS[total : total + 2 * count]).reshape(2, count)
        feed["attention_mask"] = np.ones((2, total), np.int64)
        feed["attention_mask"][1, :2] = style == "fused"
        found, last = predictor.run(feed), dict(feed)
        for (name, value), wanted in zip(found.items(), session.run(None, feed), strict=True):
            assert_close(value, wanted)
            if name.startswith("present"):
                feed[name.replace("present", "past_key_values")] = value
    nodes = predictor.inspect(last).nodes
    assert sum(node.op == "Attention" for node in nodes) == (0 if style == "faint" else 2)
    # No node of a plan has an axis as long as the context, so no step needs a new plan.
    planned = [node for node in nodes if not node.reason]
    assert any(node.op == "MatMul" for node in planned)
    assert all(total not in one.shape for node in planned for one in node.outputs)
