"""One node with its operands, run with them as weights, as inputs, and as inputs of free sizes."""

from dataclasses import dataclass, field, replace

import numpy as np
from onnx import TensorProto, helper
from onnx_graphs import graph, model_of, run, run_peer

FORMS = ["weights", "fixed", "free"]
rng = np.random.default_rng(1)


@dataclass
class Case:
    """None is an absent operand. An output named "scores" is declared as float32."""

    operator: str
    operands: tuple
    attributes: dict = field(default_factory=dict)
    outputs: tuple = ("y",)
    opset: int = 17
    # The operands that are weights in any form.
    weights: tuple = ()

    def __str__(self):
        return self.operator.rpartition(".")[2]

    def arrays(self):
        named = ((f"x{i}" if i else "x", x) for i, x in enumerate(self.operands))
        return {name: np.asarray(x) for name, x in named if x is not None}

    def node(self):
        domain, _, name = self.operator.rpartition(".")
        names = [f"x{i}" if i else "x" for i in range(len(self.operands))]
        inputs = [name if name in self.arrays() else "" for name in names]
        return helper.make_node(
            name, inputs, self.outputs, "layer", domain=domain, **self.attributes
        )

    def model_and_inputs(self, form="fixed"):
        arrays = self.arrays()
        held = {f"x{i}" for i in self.weights} if form != "weights" else arrays.keys() - {"x"}
        fed = {name: x for name, x in arrays.items() if name not in held}
        weights = {name: x for name, x in arrays.items() if name in held}
        outputs = list(filter(None, self.outputs))
        model = model_of(graph([self.node()], fed, outputs, weights, form == "free"), self.opset)
        for output in model.graph.output:
            if output.name == "scores":
                output.type.tensor_type.elem_type = TensorProto.FLOAT
        return model, fed

    def run(self, form="fixed", device="cpu"):
        return run(*self.model_and_inputs(form), device)

    def run_peer(self):
        return run_peer(*self.model_and_inputs())


def standard(operator, *operands, outputs=1, opset=17, weights=(), **attributes):
    names = ["y", *(f"y{i}" for i in range(1, outputs))] if isinstance(outputs, int) else outputs
    return Case(operator, operands, attributes, tuple(names), opset, weights)


def contrib(operator, *operands, **attributes):
    return standard(f"com.microsoft.{operator}", *operands, **attributes)


def changed(case, operands, without=(), **attributes):
    """With the operands of some slots replaced."""
    all_of = [*case.operands, *[None] * (max(operands, default=0) + 1 - len(case.operands))]
    kept = {key: value for key, value in case.attributes.items() if key not in without}
    return replace(
        case,
        operands=tuple(operands.get(slot, x) for slot, x in enumerate(all_of)),
        attributes=kept | attributes,
    )


def maybe(value, chance=0.4):
    return value if rng.random() < chance else None


def some(**attributes):
    return {name: value for name, value in attributes.items() if rng.random() < 0.4}
