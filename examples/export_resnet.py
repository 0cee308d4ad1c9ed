"""Writes microsoft/resnet-50 as an ONNX file, straight from its safetensors, without PyTorch.

The file carries the class names and the pre-processing in its metadata, so that
`skiff classify resnet50.onnx photo.jpg` needs no flags.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

REPOSITORY = "microsoft/resnet-50"


class Network:
    """Collects nodes, and the weights that they name."""

    def __init__(self, weights: dict[str, NDArray[Any]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, inputs: list[str], output: str = "", **attributes: Any) -> str:
        output = output or f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], output, **attributes))
        return output

    def conv_norm(self, x: str, prefix: str, stride: int = 1) -> str:
        kernel = f"{prefix}.convolution.weight"
        padding = self.weights[kernel].shape[-1] // 2
        x = self.add("Conv", [x, kernel], prefix, strides=[stride] * 2, pads=[padding] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", [x, *(f"{prefix}.normalization.{p}" for p in parts)])

    def bottleneck(self, x: str, prefix: str, stride: int) -> str:
        y = self.add("Relu", [self.conv_norm(x, f"{prefix}.layer.0")])
        y = self.add("Relu", [self.conv_norm(y, f"{prefix}.layer.1", stride)])
        y = self.conv_norm(y, f"{prefix}.layer.2")
        if f"{prefix}.shortcut.convolution.weight" in self.weights:
            x = self.conv_norm(x, f"{prefix}.shortcut", stride)
        return self.add("Relu", [self.add("Add", [y, x])])

    def initializers(self) -> list[onnx.TensorProto]:
        used = [name for node in self.nodes for name in node.input if name in self.weights]
        return [numpy_helper.from_array(self.weights[name], name) for name in used]


def build_model(weights: dict[str, NDArray[Any]], depths: list[int]) -> onnx.ModelProto:
    network = Network(weights)
    x = network.add("Relu", [network.conv_norm("image", "resnet.embedder.embedder", stride=2)])
    x = network.add("MaxPool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        for layer in range(depth):
            stride = 2 if stage > 0 and layer == 0 else 1
            x = network.bottleneck(x, f"resnet.encoder.stages.{stage}.layers.{layer}", stride)
    x = network.add("Flatten", [network.add("GlobalAveragePool", [x])])
    network.add("Gemm", [x, "classifier.1.weight", "classifier.1.bias"], "logits", transB=1)

    classes = len(weights["classifier.1.bias"])
    graph = helper.make_graph(
        network.nodes,
        "resnet",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", classes])],
        network.initializers(),
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def metadata(config: dict[str, Any], preprocessing: dict[str, Any]) -> dict[str, str]:
    labels = config["id2label"]
    return {
        "skiff.labels": "\n".join(labels[str(index)].split(",")[0] for index in range(len(labels))),
        "skiff.crop-ratio": str(preprocessing["crop_pct"]),
        "skiff.interpolation": "pillow-cubic",
        "skiff.mean": ",".join(map(str, preprocessing["image_mean"])),
        "skiff.std": ",".join(map(str, preprocessing["image_std"])),
    }


def fetch(name: str) -> Path:
    try:
        return Path(hf_hub_download(REPOSITORY, name))
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        sys.exit(f"cannot fetch {name} of {REPOSITORY} from the Hugging Face hub: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    output = parser.parse_args().output

    config = json.loads(fetch("config.json").read_bytes())
    preprocessing = json.loads(fetch("preprocessor_config.json").read_bytes())
    model = build_model(load_file(fetch("model.safetensors")), config["depths"])
    helper.set_model_props(model, metadata(config, preprocessing))

    partial = output.with_name(output.name + ".partial")
    partial.write_bytes(model.SerializeToString())
    partial.replace(output)


if __name__ == "__main__":
    main()
