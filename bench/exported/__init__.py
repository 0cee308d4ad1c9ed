"""Networks that PyTorch exports on demand: any of timm's, a YOLO, and an encoder like MiniLM.

They take their trained weights from the Hugging Face hub, and seeded ones where it has none or is
out of reach. PyTorch runs in a process of its own, so it may belong to another interpreter.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from bench.cache import Cache
from bench.process import run_tool
from bench.protocol import BenchError

YOLO = "yolo11n"
ENCODER = "minilm_shaped"

SETS = {
    # The kinds of network on which a lead is hardest to win.
    "timm": [
        "timm/regnetx_004.pycls_in1k",  # groups of 16 channels
        "timm/regnety_004.pycls_in1k",  # of 8
        "timm/resnext50_32x4d.a1h_in1k",  # of 4 to 32
        "timm/lcnet_100.ra2_in1k",  # a plain depthwise stack
        "timm/mobilenetv3_small_100.lamb_in1k",  # small maps
        "timm/convnext_atto.d2_in1k",
        "timm/mobilevit_xxs.cvnets_in1k",
        YOLO,
    ],
    # The zoo's architectures as they were trained.
    "hub": [
        "timm/resnet18.a1_in1k",
        "timm/resnet50.a1_in1k",
        "timm/mobilenetv2_100.ra_in1k",
        "timm/mobilenetv3_large_100.ra_in1k",
        "timm/efficientnet_b0.ra_in1k",
        "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    ],
    # Convolutions, norms and attention, for the GPU.
    "mixed": [
        "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k",
        "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        "timm/mobilevit_xxs.cvnets_in1k",
        "timm/resnet50.a1_in1k",
        "timm/mobilenetv2_100.ra_in1k",
        ENCODER,
        "timm/convnext_tiny.fb_in1k",
        "timm/swin_tiny_patch4_window7_224.ms_in1k",
        "timm/levit_128.fb_dist_in1k",
        "timm/efficientformer_l1.snap_dist_in1k",
    ],
}


@dataclass(frozen=True)
class Export:
    onnx: Path
    module: Path  # the same network, as torch.save wrote it
    trained: bool
    mean: list[float]  # of the pictures that it expects, with values from 0 to 1
    deviation: list[float]


def is_network(name: str) -> bool:
    return name.startswith("timm/") or name in {YOLO, ENCODER}


def from_hub(repository: str, file: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, file))
    except (ImportError, OSError, ValueError) as error:
        raise BenchError(f"cannot get it from the Hugging Face hub: {error}") from error


def _trained_weights(name: str) -> Path | None:
    if name == ENCODER:
        return None
    place = ("Ultralytics/YOLO11", f"{YOLO}.pt") if name == YOLO else (name, "model.safetensors")
    try:
        return from_hub(*place)
    except BenchError:
        return None


def export(cache: Cache, python: str, name: str, free_batch: bool, photo: Path) -> Export:
    """`python` is an interpreter that has PyTorch, and timm or Ultralytics."""
    weights = _trained_weights(name)
    options = [f"--weights={weights}"] * bool(weights) + ["--free-batch"] * free_batch
    if weights is None and photo.is_file():
        options.append(f"--photo={photo}")

    def make(folder: Path) -> None:
        command = [python, "-m", "bench.exported.write", name, *options]
        run_tool("PyTorch's export", command, folder / "pictures.json")

    recipe = Path(__file__).with_name("modules.py")
    folder = cache.folder(name.removeprefix("timm/"), [recipe, *options], make)
    pictures = json.loads((folder / "pictures.json").read_text(encoding="utf-8"))
    return Export(folder / "model.onnx", folder / "module.pt", bool(weights), **pictures)
