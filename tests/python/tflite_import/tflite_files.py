"""Writes small TFLite files with LiteRT's schema module, and holds Skiff to its interpreter."""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

import skiff

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
_RANDOM = np.random.default_rng(0)


def reseed():
    _RANDOM.bit_generator.state = np.random.PCG64(1).state


def real(*shape, scale=1.0):
    return np.asarray(_RANDOM.standard_normal(shape) * scale, np.float32)


def levels(*shape, dtype=np.int8, low=None, high=None):
    info = np.iinfo(dtype)
    low, high = (max(info.min, -info.max) if low is None else low), high or info.max
    return _RANDOM.integers(low, high, shape, dtype, endpoint=True)


def i32(*values):
    return np.array(values, np.int32)


def table(kind, /, **fields):
    """One of the schema's tables: table("Conv2DOptions", strideW=1)."""
    made = getattr(schema, f"{kind}T")()
    for field, value in fields.items():
        assert hasattr(made, field), field
        setattr(made, field, value)
    return made


def type_code(dtype):
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return getattr(schema.TensorType, name.upper())


def serialize(root, identifier):
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), identifier)
    return bytes(builder.Output())


class Net:
    """A subgraph. Tensors are indices, and an array among an operator's inputs is a constant."""

    def __init__(self, parent=None):
        empty = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.model = parent.model if parent else empty
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)
        self.feeds = []

    def tensor(self, shape=(), dtype=np.float32, q=None, **fields):
        """`q` is (scales, zero points) and, if there are several, their axis."""
        fields = {"name": f"t{len(self.graph.tensors)}", "type": type_code(dtype)} | fields
        tensor = table("Tensor", shape=list(shape), **fields)
        if q:
            scales = np.atleast_1d(np.float32(q[0]))
            tensor.quantization = table(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=np.broadcast_to(np.int64(q[1]), scales.shape).copy(),
                quantizedDimension=q[2] if q[2:] else 0,
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def buffer(self, content):
        self.model.buffers.append(table("Buffer", data=np.frombuffer(content, np.uint8)))
        return len(self.model.buffers) - 1

    def constant(self, array, q=None, **fields):
        fields = {"shape": array.shape, "dtype": array.dtype} | fields
        return self.tensor(q=q, buffer=self.buffer(array.tobytes()), **fields)

    def input(self, array, q=None, free=(), **fields):
        shape = [1 if axis in free else size for axis, size in enumerate(array.shape)]
        if free:
            fields["shapeSignature"] = [-1 if a in free else size for a, size in enumerate(shape)]
        self.graph.inputs.append(self.tensor(shape, array.dtype, q, **fields))
        self.feeds.append(array)
        return self.graph.inputs[-1]

    def variable(self, *shape, **fields):
        return self.tensor(shape, isVariable=True, **fields)

    def op(self, name, inputs, /, options=None, outputs=None, version=1, **result):
        """`options` is a table, or bytes for a custom operator. Returns the first output, which
        `result` describes unless `outputs` are given."""
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        entry = table("OperatorCode", builtinCode=code, version=version)
        entry.deprecatedBuiltinCode = min(code, 127)
        outputs = [self.tensor(**result)] if outputs is None else outputs
        slots = [-1 if x is None else x if isinstance(x, int) else self.constant(x) for x in inputs]
        index = len(self.model.operatorCodes)
        op = table("Operator", opcodeIndex=index, inputs=slots, outputs=outputs)
        kind = type(options).__name__.removesuffix("T")
        if code == schema.BuiltinOperator.CUSTOM:
            entry.customCode, op.customOptions = name, np.frombuffer(options or b"", np.uint8)
        elif hasattr(schema.BuiltinOptions, kind):
            op.builtinOptionsType, op.builtinOptions = getattr(schema.BuiltinOptions, kind), options
        elif options:
            op.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            op.builtinOptions2 = options
        self.model.operatorCodes.append(entry)
        self.graph.operators.append(op)
        return outputs[0] if outputs else None

    def image(self, array, q=None, **fields):
        """An input behind a 1 x 1 pooling, so that it has the layout of a layer's result."""
        pool = pooling(1, 1)
        result = {"shape": array.shape, "dtype": array.dtype, "q": q}
        return self.op("MAX_POOL_2D", [self.input(array, q, **fields)], pool, **result)

    def gives(self, *outputs):
        """By default, those of the last operator."""
        self.graph.outputs = list(outputs or self.graph.operators[-1].outputs)
        return self

    def ask(self, method, **options):
        """Calls a predictor's `inspect` or `profile` on the feeds."""
        predictor = skiff.Predictor(self.content(), **options)
        return getattr(predictor, method)(named(predictor, self.feeds))

    def content(self):
        if not self.graph.outputs:
            self.gives()
        return serialize(self.model, b"TFL3")


def pooling(size, stride, padding=VALID, **fields):
    sizes = {"filterWidth": size, "filterHeight": size, "strideW": stride, "strideH": stride}
    return table("Pool2DOptions", padding=padding, **sizes | fields)


def interpreter(content, kernels="BUILTIN_REF", **options):
    kind = getattr(litert.OpResolverType, kernels)
    return litert.Interpreter(
        model_content=content, experimental_op_resolver_type=kind, num_threads=1, **options
    )


def invoke(engine, feeds):
    inputs = engine.get_input_details()
    for detail, array in zip(inputs, feeds, strict=True):
        if tuple(detail["shape"]) != array.shape:
            engine.resize_tensor_input(detail["index"], array.shape)
    engine.allocate_tensors()
    for detail, array in zip(inputs, feeds, strict=True):
        engine.set_tensor(detail["index"], array)
    engine.invoke()
    return [engine.get_tensor(detail["index"]) for detail in engine.get_output_details()]


def named(predictor, feeds):
    return dict(zip((info.name for info in predictor.inputs), feeds, strict=True))


def run(source, feeds, **options):
    predictor = skiff.Predictor(source, threads=1, **options)
    return list(predictor.run(named(predictor, feeds)).values())


def assert_close(found, expected, tolerance=1e-5, levels_off=0):
    """Floats are held to a share of the largest value, and integers to a number of levels."""
    assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in expected]
    for ours, theirs in zip(found, expected, strict=True):
        is_float = theirs.dtype.kind == "f"
        allowed = tolerance * np.abs(theirs).max(initial=0) if is_float else levels_off
        np.testing.assert_allclose(np.float64(ours), np.float64(theirs), rtol=0, atol=allowed)


def assert_agrees(net, kernels="BUILTIN_REF", tolerance=1e-5, levels_off=0, **options):
    content = net.content()
    expected = invoke(interpreter(content, kernels), net.feeds)
    assert_close(run(content, net.feeds, **options), expected, tolerance, levels_off)


def run_with_state(content, steps):
    """Passes the state from each run to the next. Returns each run's ordinary outputs."""
    predictor = skiff.Predictor(content, threads=1)
    inputs = {info.name: info for info in predictor.inputs}
    state = {
        name: np.zeros([size or 1 for size in info.shape], info.dtype)
        for name, info in inputs.items()
        if name.startswith("state/")
    }
    for step, feeds in enumerate(steps):
        reset = {"reset_state": np.array(step == 0)} if "reset_state" in inputs else {}
        results = predictor.run(dict(zip(inputs, feeds, strict=False)) | state | reset)
        state = {name: results.pop(f"next_{name}") for name in state}
        yield list(results.values())
