"""A Decoder on OpenCL, which keeps its cache there."""

import os

import decoder_models as models
import numpy as np
import onnx
import pytest
from decoder_cancelling import feed_until_cancelled
from decoder_models import DEPTH, HEADS, VOCABULARY, WIDTH

import skiff
from bench.language import seeded

TOKENS = np.random.default_rng(2).integers(0, VOCABULARY, 270).tolist()
TINY = seeded.Sizes(2, heads=4, key_heads=2, depth=DEPTH, hidden=96, vocabulary=VOCABULARY)


def assert_close(found, wanted):
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def on_device(path, **options):
    """Under `strict`, no layer and no cache can go to the host."""
    return skiff.Decoder(path, device="opencl", strict=True, **options)


def exact_logits(path, tokens):
    """ONNX Runtime's, without the rounding of inputs that the file allows."""
    model = onnx.load(path)
    for attribute in (one for node in model.graph.node for one in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 1
    return models.logits_at_once(model.SerializeToString(), tokens)


def assert_follows(decoder, wanted, counts):
    for count in counts:
        done = len(decoder.tokens)
        assert_close(decoder.feed(TOKENS[done : done + count]), wanted[done + count - 1])


def llama_from_pytorch(folder):
    """With biases, LayerNorm, a mask and Concat(-second, first) for the rotation, in 4 bits."""
    s = models.Sketch()
    pasts = [models.cache(s, f"0.{kind}", HEADS // 2) for kind in ("key", "value")]
    start = s.size(pasts[0], 2)
    x, visible = models.embedded(s, start)
    positions = s.Range(s.Squeeze(start), s.Squeeze(s.Add(start, s.size(x, 1))), 1)
    angles = s.Mul(s.Unsqueeze(s.Cast(positions, to=1), [1]), np.tile(np.linspace(1, 0.1, 8), 2))

    def normalized(x, name):
        return s.LayerNormalization(x, s.weights(name + "g", WIDTH), s.weights(name + "b", WIDTH))

    def product(x, name, columns):
        random = np.random.default_rng(list(name.encode()))
        codes = random.integers(0, 256, (columns, WIDTH // 16, 8), np.uint8)
        scales = random.uniform(0.02, 0.06, (columns, WIDTH // 16))
        zeros = random.integers(0, 256, (columns, WIDTH // 32), np.uint8)
        sizes = {"K": WIDTH, "N": columns, "bits": 4, "block_size": 16}
        return s.MatMulNBits(x, codes, scales, zeros, domain="com.microsoft", **sizes)

    def heads(name, count):
        flat = product(normal, name, count * DEPTH)
        flat = s.Add(flat, s.weights(name + "b", count * DEPTH)) if name != "k" else flat
        return s.Transpose(s.Reshape(flat, [0, 0, count, DEPTH]), perm=[0, 2, 1, 3])

    def rotated(x):
        first, second = (s.Slice(x, [at], [at + DEPTH // 2], [3]) for at in (0, DEPTH // 2))
        partners = s.Concat(s.Neg(second), first, axis=-1)
        return s.Add(s.Mul(x, s.Cos(angles)), s.Mul(partners, s.Sin(angles)))

    normal = normalized(x, "before")
    new = [rotated(heads("k", HEADS // 2)), heads("v", HEADS // 2)]
    presents = [s.Concat(old, own, axis=2) for old, own in zip(pasts, new, strict=True)]
    wide = [models.repeated(s, one, "plain") for one in presents]
    mixed = models.attend(s, rotated(heads("q", HEADS)), *wide, visible, "plain")
    x = normalized(models.mixed_in(s, x, mixed, "o"), "after")
    for kind, present in zip(("key", "value"), presents, strict=True):
        s.output(f"present.0.{kind}", present)
    s.output("logits", product(x, "head", VOCABULARY))
    return s.save(folder / "model.onnx")


def with_attention_options(folder):
    """A window, a cap, sinks and a rotation of neighbours, with heads that end within a slice."""
    model = onnx.load(path := seeded.write(folder, seeded.Sizes(1, 16, 8, 6, 32, VOCABULARY, 64)))
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(np.linspace(-1, 2, 16, dtype=np.float32), "sinks")
    )
    (node,) = (one for one in model.graph.node if one.op_type == "GroupQueryAttention")
    node.input.extend(["", "", "sinks"])
    options = {"local_window_size": 5, "softcap": 1.5, "rotary_interleaved": 1}
    node.attribute.extend(onnx.helper.make_attribute(*option) for option in options.items())
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    path = seeded.write(tmp_path_factory.mktemp("tiny"), TINY)
    return path, exact_logits(path, TOKENS)


def test_four_bits_through_prompts_tokens_growth_and_rewinding(tiny):
    path, wanted = tiny
    decoder = on_device(path)
    assert_close(decoder.feed(TOKENS[:11], all_logits=True), wanted[:11])
    assert_follows(decoder, wanted, [1, 1, 242, 1, 1, 3])  # the cache is full at 256
    for kept in (100, 0):
        decoder.rewind(kept)
        decoder.feed([7])
        decoder.rewind(kept)
        assert_follows(decoder, wanted, [1, 2])


def test_a_new_length_compiles_nothing(tiny, tmp_path):
    decoder = on_device(tiny[0], cache_dir=tmp_path)
    assert_follows(decoder, tiny[1], [3, 1])
    programs = sorted(tmp_path.rglob("*"))
    assert len(programs) > 5
    assert_follows(decoder, tiny[1], [1, 1, 16, 238, 1])
    assert sorted(tmp_path.rglob("*")) == programs


def test_a_bad_token_and_a_cancelled_call_change_nothing(tiny):
    decoder = on_device(tiny[0])
    assert_follows(decoder, tiny[1], [2])
    for tokens in ([VOCABULARY], [1, VOCABULARY]):
        with pytest.raises(skiff.Error, match="out of range"):
            decoder.feed(tokens)
    feed_until_cancelled(decoder, TOKENS[::-1], 2)
    assert_follows(decoder, tiny[1], [1])


def test_a_forked_child_is_told_that_it_has_no_cache(tiny):
    decoder = on_device(tiny[0])
    decoder.feed([1])
    if (child := os.fork()) == 0:
        try:
            decoder.feed([2])
        except skiff.Error as error:
            del decoder
            os._exit(0 if "forked" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.full
def test_an_export_from_pytorch(tmp_path):
    wanted = exact_logits(path := llama_from_pytorch(tmp_path), TOKENS[:8])
    assert_follows(on_device(path), wanted, [1, 1, 5, 1])


@pytest.mark.full
def test_every_option_of_attention(tmp_path):
    path = with_attention_options(tmp_path)
    wanted = skiff.Decoder(path, device="reference").feed(TOKENS[:12], all_logits=True)
    assert_follows(on_device(path), wanted, [1, 1, 8, 1, 1])


@pytest.mark.full
@pytest.mark.parametrize("style", ["fused", "filled", "capped", "merged_heads"])
def test_other_spellings(tmp_path, style):
    wanted = models.logits_at_once(models.language_model(tmp_path, style), TOKENS[:260])
    assert_follows(on_device(tmp_path), wanted, [1, 255, 1, 3])


@pytest.mark.full
def test_in_half_precision(tiny):
    decoder = on_device(tiny[0], precision="fp16")
    decoder.feed(TOKENS[:5])
    np.testing.assert_allclose(decoder.feed(TOKENS[5:6]), tiny[1][5], atol=2e-2)


@pytest.mark.full
@pytest.mark.filterwarnings("error:attention and its cache")
def test_the_first_step_hands_over_its_caches(tmp_path):
    models.translator(tmp_path, merged=True)
    on_gpu = skiff.Decoder(tmp_path, device="opencl", precision="fp32")
    on_cpu = skiff.Decoder(tmp_path)
    for source in ([5, 6, 7, 8], [9, 2, 4, 1], [3, 3]):
        mask = [1] * (len(source) - 1) + [0]
        for decoder in (on_gpu, on_cpu):
            decoder.encode({"input_ids": np.int64([source]), "attention_mask": np.int64([mask])})
        for kept, tokens in [(0, TOKENS[:3]), (3, TOKENS[3:5]), (2, [1]), (0, [4]), (1, [2])]:
            for decoder in (on_gpu, on_cpu):
                decoder.rewind(kept)
            assert_close(on_gpu.feed(tokens), on_cpu.feed(tokens))


@pytest.mark.full
def test_attention_that_is_not_recognised_stays_on_the_host(tmp_path):
    wanted = models.logits_at_once(models.language_model(tmp_path, "faint"), TOKENS[:3])
    with pytest.warns(Warning, match="stay on the host"):
        decoder = skiff.Decoder(tmp_path, device="opencl", precision="fp32")
    assert_follows(decoder, wanted, [2, 1])
