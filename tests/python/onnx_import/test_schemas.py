"""Walks the schemas of ONNX and ONNX Runtime: every attribute of every version of every operator is
read or has no bearing, every default is the schema's, and what no schema has is refused."""

import functools
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest
import test_attention
import test_backend
import test_contrib
import test_experimental
import test_operators
import test_random
from onnx import AttributeProto, helper, numpy_helper
from onnx_graphs import floats, graph, model_of
from onnxruntime.capi import _pybind_state as runtime

import skiff

SOURCES = Path(__file__).parents[3] / "src/formats/onnx/lower"
TABLES = [
    table
    for path in SOURCES.rglob("*.cpp")
    for table in re.findall(r"constexpr OperatorImporter k.*?^};", path.read_text(), re.S | re.M)
]
OPERATORS = sorted(name for table in TABLES for name in re.findall(r'^    {"(.+?)"', table, re.M))

# What the lowerings may leave unread, and where.
NO_BEARING = {
    "activation_beta": "FusedGemm FusedMatMulActivation",
    "activation_gamma": "FusedGemm FusedMatMulActivation",
    "axis": "Add And Div Equal Greater Less Mul Or Pow Sub Xor",  # without `broadcast`
    "broadcast": "Gemm",
    "chunk_size": "GatedDeltaNet LinearAttention",
    "is_inner_broadcast": "BiasSoftmax",
    "is_packed_batching": "MRotaryEmbedding RotaryEmbedding",
    "mask_filter_value": "PackedMultiHeadAttention",
    "mask_index_type": "EmbedLayerNormalization",
    "ratio": "Dropout",
    "round_activation": "SwiGLU",
    "scale": "RotaryEmbedding",
    "seed": "Dropout",
    "spatial": "BatchNormalization",
    "training_mode": "MatMulBnb4",
    "type": "Optional",
}
HINTS = {"consumed_inputs", "output_sequence"}
NOT_CHOICES = {"equation", "value_string"}
# The forms of these before opset 6, which are refused.
TOO_OLD = {("Cast", 1), ("Pad", 1), ("Tile", 1)}


def default_of(attribute):
    if hasattr(attribute, "default_value"):
        return attribute.default_value
    return AttributeProto.FromString(attribute._default_value)


@functools.cache
def schemas():
    found = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        found[f"{schema.domain}.{schema.name}".lstrip(".")].append(schema)
    standard = set(found)
    for schema in runtime.get_all_operator_schema():
        if (name := f"{schema.domain}.{schema.name}".lstrip(".")) not in standard:
            found[name].append(schema)
    return found


class Sample:
    """One node with its operands. An input `sequence` and an output `made` are sequences."""

    def __init__(self, node, arrays):
        self.node, self.arrays = node, arrays

    def changed(self, without=None, added=None):
        node = onnx.NodeProto()
        node.CopyFrom(self.node)
        kept = [a for a in self.node.attribute if a.name != without]
        del node.attribute[:]
        node.attribute.extend([*kept, *([added] if added else [])])
        return Sample(node, self.arrays)

    def fitted(self, schema):
        """With the last inputs as attributes, where an older version has them so. Else None."""
        sample = self.changed()
        node = sample.node
        newest = max(schemas()[qualified(node)], key=lambda s: s.since_version)
        while len(node.input) > schema.max_input:
            given, slot = node.input.pop(), len(node.input)
            name = newest.inputs[min(slot, len(newest.inputs) - 1)].name.lower()
            if given and (name not in schema.attributes or not self.arrays[given].size):
                return None
            if given:
                values = self.arrays[given].ravel().tolist()
                is_list = schema.attributes[name].type.name.endswith("S")
                node.attribute.append(helper.make_attribute(name, values if is_list else values[0]))
        if schema.name == "Clip" and schema.since_version < 12 and self.arrays["x"].dtype != "f":
            return None  # integers came later
        if "is_test" in schema.attributes:
            node.attribute.append(helper.make_attribute("is_test", 1))
        return sample if {a.name for a in node.attribute} <= schema.attributes.keys() else None

    def outcome(self, schema):
        """The outputs' bytes, or the message of the refusal."""
        nodes, outputs = [self.node], list(filter(None, self.node.output))
        if "sequence" in self.node.input:
            nodes.insert(0, helper.make_node("SequenceConstruct", ["x", "x"], ["sequence"]))
        if outputs == ["made"]:
            nodes.append(helper.make_node("SequenceInsert", ["made", "x"], ["longer"]))
            nodes.append(helper.make_node("ConcatFromSequence", ["longer"], ["y"], axis=0))
            outputs = ["y"]
        opset = 17 if self.node.domain else schema.since_version
        # A position in a sequence must be a constant, and so must some packed weights.
        is_fixed = "Sequence" in schema.name or schema.name in ("MatMulBnb4", "QMoE")
        fed, weights = ({}, self.arrays) if is_fixed else (self.arrays, {})
        source = model_of(graph(nodes, fed, outputs, weights), opset).SerializeToString()
        try:
            predictor = skiff.Predictor(source, "reference", threads=1, seed=0)
            found = predictor.run({x.name: self.arrays[x.name] for x in predictor.inputs})
        except skiff.Error as error:
            return str(error)
        return [(y.dtype, y.shape, y.tobytes()) for y in found.values()]


def qualified(node):
    return f"{node.domain}.{node.op_type}".lstrip(".")


def own_samples():
    """For the operators that no other test has as a small, lone node on tensors."""
    arrays = {"x": floats(1, 4, 2, 2), "zero": np.array(0)}
    body = graph([helper.make_node("Neg", ["a"], ["b"])], {"a": arrays["x"]}, ["b"])
    for operator, inputs, output, attributes in [
        ("ConcatFromSequence", ["sequence"], "y", {"axis": 0}),
        ("DepthToSpace", ["x"], "y", {"blocksize": 2}),
        ("Mish", ["x"], "y", {}),
        ("Optional", ["x"], "y", {}),
        ("OptionalGetElement", ["x"], "y", {}),
        ("OptionalHasElement", ["x"], "y", {}),
        ("SequenceAt", ["sequence", "zero"], "y", {}),
        ("SequenceConstruct", ["x"], "made", {}),
        ("SequenceEmpty", [], "made", {}),
        ("SequenceErase", ["sequence"], "made", {}),
        ("SequenceInsert", ["sequence", "x"], "made", {}),
        ("SequenceLength", ["sequence"], "y", {}),
        ("SequenceMap", ["sequence"], "made", {"body": body}),
        ("SplitToSequence", ["x"], "made", {}),
        ("Upsample", ["x"], "y", {"height_scale": 2.0, "width_scale": 3.0}),
    ]:
        yield Sample(helper.make_node(operator, inputs, [output], **attributes), arrays)
    table = {"x": np.zeros((5, 64), np.uint8), "rows": np.array([1]), "scales": floats(5, 1)}
    gather = helper.make_node("GatherBlockQuantized", list(table), ["y"], domain="com.microsoft")
    yield Sample(gather, table)


@functools.cache
def samples():
    found = list(own_samples())
    found += [Sample(*case) for case in test_experimental.lone_nodes()]
    for case in test_operators.CASES:
        operator, operands, attributes = case.values
        model = test_operators.model_of_case(operator, operands, attributes)
        weights = {w.name: numpy_helper.to_array(w) for w in model.graph.initializer}
        found.append(Sample(model.graph.node[0], {"x": np.asarray(operands[0]), **weights}))
    for case in (*test_attention.SAMPLES, *test_contrib.SAMPLES, *test_random.SAMPLES):
        found.append(Sample(case.node(), case.arrays()))
    for name in test_backend.SUPPORTED:
        case = test_backend.KINDS["node"].get(name)
        if case and "_expanded" not in name and len((g := test_backend.load(case).graph).node) == 1:
            arrays = zip(g.input, test_backend.tensors(case, "input"), strict=True)
            found.append(Sample(g.node[0], {value.name: array for value, array in arrays}))
    by_operator = defaultdict(list)
    for sample in found:
        if sum(array.size for array in sample.arrays.values()) < 5000:
            by_operator[qualified(sample.node)].append(sample)
    return by_operator


def versions(operator):
    """Each schema of the operator, with a few samples that run under it."""
    for schema in schemas()[operator]:
        if (operator, schema.since_version) in TOO_OLD:
            continue
        fitted = filter(None, (sample.fitted(schema) for sample in samples()[operator]))
        # One for each set of attributes and count of inputs.
        forms = {
            (len(s.node.input), *sorted(a.name for a in s.node.attribute)): s
            for s in fitted
            if not isinstance(s.outcome(schema), str)
        }
        assert forms, f"no sample runs as version {schema.since_version}"
        yield schema, list(forms.values())


def check_every_attribute_is_read(schema, usable):
    """A lowering that reads an attribute objects to its being of the wrong type."""
    for name, attribute in schema.attributes.items():
        if name in HINTS or schema.name in NO_BEARING.get(name, "").split():
            continue
        is_text = attribute.type.name.startswith("STRING")
        wrong = helper.make_attribute(name, 7 if is_text else "seven")
        replaced = "value" if schema.name == "Constant" else name  # it has one of them at a time
        outcomes = [sample.changed(replaced, wrong).outcome(schema) for sample in usable]
        if name.startswith("value_string"):
            assert "string is not supported" in outcomes[0]
            continue
        is_read = any(f"attribute '{name}' must be" in str(outcome) for outcome in outcomes)
        # In inference there are no running statistics.
        assert is_read or (name == "momentum" and schema.since_version < 14), (name, outcomes)


def check_every_default(schema, usable):
    for name, attribute in schema.attributes.items():
        default = default_of(attribute)
        if not default.type or default.s == b"foward":  # a slip in GRU's first schema
            continue
        default.name = name
        for sample in usable:
            absent, given = (sample.changed(name, a).outcome(schema) for a in (None, default))
            assert absent == given, name


def check_strangers_are_refused(schema, usable):
    sample = usable[0]
    stranger = sample.changed(added=helper.make_attribute("stranger", 1))
    assert "attribute 'stranger'" in stranger.outcome(schema)
    for name, attribute in schema.attributes.items():
        if attribute.type.name == "STRING" and name not in NOT_CHOICES:
            unknown = sample.changed(name, helper.make_attribute(name, "stranger"))
            assert "'stranger'" in unknown.outcome(schema), name
    if schema.max_input < 99:
        longer = sample.changed()
        longer.arrays = {**sample.arrays, "stranger": floats(1)}
        longer.node.input.extend([""] * (24 - len(longer.node.input)) + ["stranger"])
        assert "input 24 ('stranger')" in longer.outcome(schema)


def test_the_tables_are_found():
    assert len(OPERATORS) > 200


# No runtime has a schema of ConstantFill any more.
@pytest.mark.parametrize("operator", sorted(set(OPERATORS) - {"ConstantFill"}))
def test_nothing_is_passed_over(operator):
    assert schemas()[operator]
    for schema, usable in versions(operator):
        check_every_attribute_is_read(schema, usable)
        check_every_default(schema, usable)
        check_strangers_are_refused(schema, usable)
