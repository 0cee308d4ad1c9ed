"""Python functions and networks, exported with paddle.jit.save as Paddle 3's users do."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from operator_cases import i64, real
from paddle_programs import assert_same

import skiff


def indexing(x, count):
    y = x.clone()
    y[:, 1] = 5.0
    y[count - 1, None, ::2] = x[0, ::2]
    return x[-1], x[::-1, 1:], x[..., None], x[count - 1], x[x > 0], x[paddle.to_tensor([2, 0])], y


def computed_shapes(x, count):
    rows, columns = paddle.shape(x)[0], paddle.shape(x)[1]
    image = x.reshape([1, 1, rows, columns])
    doubled = F.interpolate(image, size=[rows * 2, columns + count], mode="bilinear")
    halves = paddle.split(doubled, [rows, -1], axis=2)
    return (
        *halves,
        paddle.full([rows, count], 2.0),
        paddle.arange(count),
        paddle.tile(x, [count, 1]),
    )


def new_tensors(x, count):
    like = paddle.ones_like(x) + paddle.zeros_like(x) + paddle.full_like(x, -np.inf).exp()
    return like, paddle.eye(3), paddle.triu(x, 1), paddle.tril(x), paddle.numel(x) + count


def integer_arithmetic(x, count):
    whole = (x * 10).astype("int32")
    return (
        whole.sum(),
        whole // 3,
        whole % -4,
        whole / 4,
        whole.clip(min=-3),
        (x > 0).sum(0) * count,
        whole.cumsum(1),
    )


def choose(x, count):
    if count > 2:
        y = paddle.concat([x, x])
    elif count > 1:
        y = x.exp()
    else:
        y = x[:1]
    return (y,)


def iterate(x, count):
    previous, current = x, x * 2
    step = paddle.zeros([], "int64")
    while step < count:
        previous, current = current, previous + current
        if current.abs().max() > 8:
            break
        step += 1
    return previous, current, step


def collect(x, count):
    pieces, sums = [], []
    for i in range(count + 1):
        pieces.append(x[:2] * x[i])
        sums.append(x[i].argmax())
    return paddle.concat(pieces), paddle.stack(sums), pieces[-1]


def take_back(x, count):
    pieces = []
    for i in range(count + 1):
        pieces.append(x + paddle.to_tensor(i).astype("float32"))
    last = pieces.pop()
    return last, paddle.concat(pieces, axis=1)


def drop_first(x, count):
    pieces = []
    for i in range(count + 1):
        pieces.append(x * paddle.to_tensor(i).astype("float32"))
    return (paddle.stack(pieces[1:]),)


def explicit_array(x, count):
    items = paddle.tensor.create_array("float32", [x, x * 2])
    return paddle.empty_like(x)[:0], paddle.tensor.array_read(items, (count % 2).reshape([1]))


FUNCTIONS = [
    indexing,
    computed_shapes,
    new_tensors,
    integer_arithmetic,
    choose,
    iterate,
    collect,
    take_back,
    drop_first,
    explicit_array,
]


class Encoder(paddle.nn.Layer):
    """An ERNIE-style encoder, followed by both kinds of recurrent layer."""

    def __init__(self):
        super().__init__()
        self.words = paddle.nn.Embedding(20, 8, padding_idx=0)
        self.places = paddle.nn.Embedding(16, 8)
        layer = paddle.nn.TransformerEncoderLayer(8, 2, 16, activation="gelu")
        self.encoder = paddle.nn.TransformerEncoder(layer, 2)
        self.lstm = paddle.nn.LSTM(8, 4, num_layers=2, direction="bidirect")
        self.gru = paddle.nn.GRU(8, 4)

    def forward(self, ids):
        ones = paddle.ones_like(ids)
        hidden = self.words(ids) + self.places(paddle.cumsum(ones, axis=1) - ones)
        hidden = self.encoder(hidden, paddle.unsqueeze((ids == 0).astype("float32") * -1e4, [1, 2]))
        return self.gru(self.lstm(hidden)[0])


def export(model, folder, inputs, calls):
    """Saves the model, and what the model itself gives for each of `calls`."""
    answers = [paddle.utils.flatten(model(*map(paddle.to_tensor, arrays))) for arrays in calls]
    cases = [(c, [e.numpy() for e in a]) for c, a in zip(calls, answers, strict=True)]
    specs = [paddle.static.InputSpec(shape, dtype) for shape, dtype in inputs]
    paddle.jit.save(paddle.jit.to_static(model, specs, full_graph=True), str(folder / "inference"))
    (folder / "cases.pickle").write_bytes(pickle.dumps(cases))


def export_all(folder):
    sizes = ((1, (4, 3)), (2, (5, 6)), (3, (4, 3)))
    calls = [(real(*shape), i64(count).reshape(())) for count, shape in sizes]
    for function in FUNCTIONS:
        inputs = [([None, None], "float32"), ([], "int64")]
        export(function, folder / function.__name__, inputs, calls)
    paddle.seed(0)
    encoder = Encoder()
    encoder.eval()
    calls = [[i64(3, 7, 19, 0, 5, 1, 0, 0).reshape(2, 4)], [i64(1, 2, 3, 4, 5).reshape(1, 5)]]
    export(encoder, folder / "encoder", [([None, None], "int64")], calls)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Paddle now and then crashes in its own library while it exports a loop that fills a list.

    So it has a process of its own, in which Skiff runs nothing, and another try if that is killed.
    """
    for _ in range(4):
        folder = tmp_path_factory.mktemp("exports")
        result = subprocess.run([sys.executable, __file__, folder], capture_output=True, text=True)
        if result.returncode >= 0:
            break
    assert result.returncode == 0, result.stderr[-3000:]
    return folder


@pytest.mark.parametrize("name", [*(function.__name__ for function in FUNCTIONS), "encoder"])
def test_export(exports, name):
    predictor = skiff.Predictor(exports / name / "inference.json")
    for arrays, expected in pickle.loads((exports / name / "cases.pickle").read_bytes()):
        feeds = {info.name: array for info, array in zip(predictor.inputs, arrays, strict=True)}
        assert_same(list(predictor.run(feeds).values()), expected)


if __name__ == "__main__":
    export_all(Path(sys.argv[1]))
