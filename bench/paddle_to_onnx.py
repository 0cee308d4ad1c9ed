"""Runs paddle2onnx at one input shape: `python paddle_to_onnx.py PREFIX 1,3,144,256 OUT.onnx`.

ONNX has no adaptive pooling, so paddle2onnx must know the size of every map to choose windows.
"""

import sys
from pathlib import Path

import paddle
import paddle2onnx


def main(prefix: str, shape: str, product: str) -> None:
    paddle.enable_static()
    program = paddle.base.core.ProgramDesc(Path(f"{prefix}.pdmodel").read_bytes())
    block = program.block(0)
    for op in map(block.op, range(block.op_size())):
        if op.type() == "feed":
            block.find_var(op.output("Out")[0].encode()).set_shape([*map(int, shape.split(","))])
        elif op.type() != "fetch":
            op.infer_shape(block)
    fixed = Path(product).with_suffix(".pdmodel")
    fixed.write_bytes(program.serialize_to_string())
    paddle2onnx.export(str(fixed), f"{prefix}.pdiparams", product, opset_version=13, verbose=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
