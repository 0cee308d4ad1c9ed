"""The operators that draw random numbers: their distributions, and what decides the series."""

import numpy as np
import pytest
from node_cases import FORMS, standard
from onnx import TensorProto, helper
from onnx_graphs import floats, graph, ints, model_of

import skiff

COUNT = 40_000
ZEROS = np.zeros((200, 200), np.float32)
SAMPLES = [
    standard("Bernoulli", np.float32([0.3] * 9), seed=1.0),
    standard("Multinomial", floats(2, 5), sample_size=3, seed=1.0),
    standard("RandomNormal", shape=[3], seed=1.0),
    standard("RandomNormalLike", floats(3), seed=1.0),
    standard("RandomUniform", shape=[3], seed=1.0),
    standard("RandomUniformLike", floats(3), seed=1.0),
]


def assert_drawn_from(y, quantiles, shares):
    """Kolmogorov's bound, which a right generator passes but once in 10^10 tries."""
    found = np.searchsorted(np.sort(y.ravel()), quantiles, "right") / y.size
    assert np.abs(found - shares).max() < 3.5 / np.sqrt(y.size)


@pytest.mark.parametrize("form", FORMS[1:])
def test_normal_noise(form):
    for case in (
        standard("RandomNormal", shape=ZEROS.shape, mean=1.0, scale=2.0),
        standard("RandomNormalLike", ZEROS, mean=1.0, scale=2.0),
    ):
        (y,) = case.run(form)
        assert (y.shape, y.dtype) == (ZEROS.shape, np.float32)
        assert_drawn_from(y, [-3, -1, 1, 3, 5], [0.02275, 0.15866, 0.5, 0.84134, 0.97725])
        assert abs(np.corrcoef(y.ravel()[::2], y.ravel()[1::2])[0, 1]) < 0.05


@pytest.mark.parametrize("form", FORMS[1:])
def test_uniform_noise(form):
    bounds = {"low": -1.0, "high": 3.0}
    for case in (
        standard("RandomUniform", shape=ZEROS.shape, dtype=TensorProto.DOUBLE, **bounds),
        standard("RandomUniformLike", np.float64(ZEROS), **bounds),
        standard("RandomUniformLike", np.int64(ZEROS), dtype=TensorProto.DOUBLE, **bounds),
    ):
        (y,) = case.run(form)
        assert (y.shape, y.dtype) == (ZEROS.shape, np.float64)
        assert -1 <= y.min() < y.max() <= 3
        assert_drawn_from(y, np.linspace(-1, 3, 9), np.linspace(0, 1, 9))


def test_bernoulli():
    chances = np.float32([0, 0.2, 0.9, 1])
    (y,) = standard("Bernoulli", np.tile(chances, (COUNT, 1)), dtype=TensorProto.BOOL).run()
    assert y.dtype == bool
    assert not y[:, 0].any()
    assert y[:, 3].all()
    np.testing.assert_allclose(y.mean(0), chances, atol=0.02)


@pytest.mark.parametrize("form", FORMS[1:])
def test_multinomial(form):
    shares = np.float32([[0, 0.5, 0, 0.2, 0.3, 0], [0.1, 0.1, 0.1, 0.1, 0, 0.6]])
    with np.errstate(divide="ignore"):
        (y,) = standard("Multinomial", np.log(shares) + 90, sample_size=COUNT).run(form)
    assert (y.shape, y.dtype) == ((2, COUNT), np.int32)
    for row, wanted in zip(y, shares, strict=True):
        assert set(row) == set(np.flatnonzero(wanted))
        assert_drawn_from(row, range(6), wanted.cumsum())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("ratio", "training", "dropped"),
    [(np.float32(0.75), True, 0.75), (None, True, 0.5), (np.float32(0.75), False, 0)],
)
def test_dropout(ratio, training, dropped, form):
    x = floats(200, 200)
    y, kept = standard("Dropout", x, ratio, np.array(training), outputs=2, seed=3).run(form)
    np.testing.assert_allclose(y, x * kept / (1 - dropped), rtol=1e-6)
    assert abs(1 - kept.mean() - dropped) <= (0.02 if training else 0)


def series(model, **options):
    predictor = skiff.Predictor(model.SerializeToString(), **options)
    return np.array([list(predictor.run({}).values()) for _ in range(2)])


def two_draws(**attributes):
    nodes = [helper.make_node("RandomNormal", [], [y], shape=[9], **attributes) for y in "ab"]
    return model_of(graph(nodes, outputs="ab"))


def test_every_draw_is_new():
    for model in (two_draws(), two_draws(seed=0.0)):
        for options in ({}, {"seed": 5}):
            assert len(np.unique(series(model, **options))) == 36


def test_a_seed_repeats_the_series():
    def same(first, second):
        return np.array_equal(first, second)

    plain, seeded = two_draws(), two_draws(seed=0.0)
    assert not same(series(plain), series(plain))
    assert same(series(plain, seed=0), series(plain, seed=0, device="reference"))
    assert not same(series(plain, seed=0), series(plain, seed=1))
    assert same(series(seeded), series(seeded))
    assert not same(series(seeded), series(two_draws(seed=0.5)))
    assert not same(series(seeded, seed=1), series(seeded, seed=2))


def test_each_trip_of_a_loop_draws_again():
    nodes = [
        helper.make_node("Identity", ["go"], ["again"]),
        helper.make_node("RandomUniform", [], ["noise"], shape=[2]),
    ]
    body = graph(nodes, {"trip": np.array(0), "go": np.array(True)}, ["again", "noise"])
    loop = helper.make_node("Loop", ["trips", ""], ["y"], body=body)
    model = model_of(graph([loop], constants={"trips": ints(4)}))
    assert len(np.unique(series(model, seed=1))) == 16
