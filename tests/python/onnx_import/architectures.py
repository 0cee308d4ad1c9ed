"""Exports well-known architectures from PyTorch and Paddle, each with its source's own answers.

    python architectures.py FOLDER torchscript|dynamo|json|protobuf

FOLDER/ARCHITECTURE.EXPORTER/ then holds the model and `case.npz`. What is already there is kept.
The weights are seeded noise, so nothing is downloaded. test_architectures.py runs the results.
"""

import argparse
import os
import shutil
import sys
import traceback
from pathlib import Path

import numpy as np

# The smallest member of each family, and the side of the picture that it gets.
TORCHVISION = {
    "resnet18": 64,
    "squeezenet1_1": 64,
    "mobilenet_v3_small": 64,
    "shufflenet_v2_x0_5": 64,
    "lraspp_mobilenet_v3_large": 64,
    "mobilenet_v2": 64,
    "mnasnet0_5": 64,
    "regnet_y_400mf": 64,
    "efficientnet_b0": 64,
    "googlenet": 64,
}
TIMM = {
    "test_vit": 64,
    "test_convnext": 64,
    "test_nfnet": 64,
    "test_efficientnet_gn": 64,
    "test_efficientnet_evos": 64,
    "test_mambaout": 64,
    "test_byobnet": 64,
    "tf_mobilenetv3_small_minimal_100": 65,
    "lcnet_035": 64,
    "ghostnet_050": 64,
    "dla46_c": 64,
    "repvgg_a0": 64,
    "pvt_v2_b0": 64,
    "mobilevit_xxs": 64,
    "edgenext_xx_small": 64,
    "efficientvit_b0": 64,
    "swin_tiny_patch4_window7_224": 56,
    "starnet_s050": 64,
    "fasternet_t0": 64,
    "xcit_nano_12_p16_224": 64,
    "cait_xxs24_224": 64,
    "eva02_tiny_patch14_224": 56,
}
# Fewer blocks of the same kinds, which keeps the exports quick.
TIMM_SETTINGS = {
    "test_vit": {"img_size": 64},
    "swin_tiny_patch4_window7_224": {"img_size": 56, "depths": (2, 2), "num_heads": (3, 6)},
    "xcit_nano_12_p16_224": {"depth": 2},
    "cait_xxs24_224": {"img_size": 64, "depth": 2},
    "eva02_tiny_patch14_224": {"img_size": 56, "depth": 2},
}
# Written in torch_models.py.
OWN = {"Yolo": 64, "UNet": 32, "Crnn": 32, "Detr": 32, "RoiHead": 32, "SpatialTransformer": 32}
PADDLE = {
    "LeNet": 28,
    "resnet18": 64,
    "squeezenet1_1": 64,
    "mobilenet_v1": 64,
    "mobilenet_v2": 64,
    "mobilenet_v3_small": 64,
    "shufflenet_v2_x0_25": 64,
    "shufflenet_v2_swish": 64,
    "resnext50_32x4d": 64,
    "densenet121": 64,
    "googlenet": 224,
    "inception_v3": 107,
}
TORCH = OWN | TORCHVISION | TIMM
EXPORTERS = {"torch": ("torchscript", "dynamo"), "paddle": ("json", "protobuf")}
CASES = {
    f"{name}.{exporter}": framework
    for framework, names in (("torch", TORCH), ("paddle", PADDLE))
    for exporter in EXPORTERS[framework]
    for name in names
}
# Where an export has a free batch size, it is traced with the first and checked with both.
BATCHES = (2, 1)
FIXED_BATCH = {"RoiHead", "Crnn", "Detr"}


def pictures(batch, channels, side):
    return np.random.default_rng(batch).standard_normal((batch, channels, side, side), np.float32)


def unsettle(values, rng):
    """Layers that start as all zeros or all ones would hide a fault, so they get noise."""
    if values.size == 0 or values.min() != values.max():
        return values
    spread = 0.2 if values.ndim == 1 else values[0].size ** -0.5
    return values + rng.normal(0, spread, values.shape).astype(values.dtype)


def torch_model(name):
    import torch

    torch.manual_seed(0)
    if name in OWN:
        import torch_models

        model = getattr(torch_models, name)()
    elif name in TORCHVISION:
        import torchvision

        settings = {
            "googlenet": {"aux_logits": False, "init_weights": False},
            "lraspp_mobilenet_v3_large": {"weights_backbone": None},
        }
        model = torchvision.models.get_model(name, num_classes=10, **settings.get(name, {}))
    else:
        import timm

        # TorchScript cannot trace the fused attention of every model.
        timm.layers.set_fused_attn(not name.startswith("eva"))
        model = timm.create_model(name, num_classes=10, **TIMM_SETTINGS.get(name, {}))
    rng = np.random.default_rng(0)
    model.eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(torch.from_numpy(unsettle(parameter.numpy(), rng)))
        # Statistics from one batch keep the signal from dying out or growing layer by layer.
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.train().momentum = 1.0
        model(torch.from_numpy(pictures(4, 3, TORCH[name])))
    return model.eval()


def export_torch(name, exporter, folder):
    import torch

    model = torch_model(name)
    batches = BATCHES[:1] if name in FIXED_BATCH else BATCHES
    inputs = [pictures(batch, 3, TORCH[name]) for batch in batches]
    with torch.no_grad():
        answers = [torch.utils._pytree.tree_leaves(model(torch.from_numpy(x))) for x in inputs]
    if exporter == "dynamo":
        settings = {"dynamo": True, "verbose": False}
        free_batch = {"dynamic_shapes": ({0: "batch"},)}
    else:
        settings = {"dynamo": False}
        free_batch = {"dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(
        model,
        (torch.from_numpy(inputs[0]),),
        folder / "model.onnx",
        input_names=["x"],
        **settings,
        **({} if name in FIXED_BATCH else free_batch),
    )
    return inputs, answers


def export_paddle(name, _exporter, folder):
    """The encoding follows FLAGS_enable_pir_api, which Paddle reads when it is imported."""
    import paddle

    paddle.seed(0)
    model = getattr(paddle.vision.models, name)(num_classes=10)
    channels, side = 1 if name == "LeNet" else 3, PADDLE[name]
    rng = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.set_value(unsettle(parameter.numpy(), rng))
    with paddle.no_grad():
        for layer in model.sublayers():
            layer._momentum = 0.0
        model(paddle.to_tensor(pictures(4, channels, side)))
        model.eval()
        inputs = [pictures(batch, channels, side) for batch in BATCHES]
        answers = [paddle.utils.flatten(model(paddle.to_tensor(x))) for x in inputs]
    spec = paddle.static.InputSpec([None, channels, side, side], "float32", "x")
    paddle.jit.save(model, str(folder / "model"), [spec])
    return inputs, answers


def export(case, root):
    name, exporter = case.split(".")
    folder = root / case
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write = export_torch if CASES[case] == "torch" else export_paddle
    inputs, answers = write(name, exporter, folder)
    arrays = {f"input{run}": x for run, x in enumerate(inputs)}
    for run, outputs in enumerate(answers):
        arrays |= {f"output{run}_{i}": y.numpy() for i, y in enumerate(outputs)}
    np.savez(folder / "partial.npz", **arrays)
    (folder / "partial.npz").rename(folder / "case.npz")


def missing(root, exporter):
    cases = [case for case in CASES if case.endswith(f".{exporter}")]
    return [case for case in cases if not (root / case / "case.npz").exists()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("exporter", choices=[*EXPORTERS["torch"], *EXPORTERS["paddle"]])
    arguments = parser.parse_args()
    os.environ["FLAGS_enable_pir_api"] = "0" if arguments.exporter == "protobuf" else "1"  # noqa: SIM112
    failed = False
    for case in missing(arguments.folder, arguments.exporter):
        print(case, file=sys.stderr, flush=True)
        try:
            export(case, arguments.folder)
        except Exception:
            traceback.print_exc(limit=-3)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
