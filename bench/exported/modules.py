"""Builds the exported networks as PyTorch modules, with trained weights or with seeded ones."""

import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench import inputs
from bench.exported import ENCODER, YOLO
from bench.protocol import Feed

_YOLO_SIDE = 320


@dataclass(frozen=True)
class Network:
    module: nn.Module
    example: Feed  # at batch 1
    mean: tuple[float, ...] = (0, 0, 0)
    deviation: tuple[float, ...] = (1, 1, 1)


class _EncoderLayer(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        _, length, width = x.shape
        query, key, value = (
            project(x).view(-1, length, self.heads, width // self.heads).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
        x = self.first_norm(x + self.mix(attended.transpose(1, 2).reshape(-1, length, width)))
        return self.second_norm(x + self.feed_forward(x))


class _Encoder(nn.Module):  # type: ignore[misc]
    """BERT at the sizes of MiniLM-L6."""

    def __init__(self, length: int, width: int = 384) -> None:
        super().__init__()
        self.words, self.kinds = nn.Embedding(30522, width), nn.Embedding(2, width)
        self.places = nn.Parameter(torch.randn(length, width))
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(_EncoderLayer(width, heads=12) for _ in range(6))

    def forward(self, words: Tensor, present: Tensor, kinds: Tensor) -> Tensor:
        x = self.norm(self.words(words) + self.kinds(kinds) + self.places)
        mask = (1 - present[:, None, None, :].to(x.dtype)) * -1e4
        for layer in self.layers:
            x = layer(x, mask)
        return x


def _encoder() -> Network:
    return Network(_Encoder(length=128), inputs.tokens(128))


def _timm(name: str, weights: Path | None) -> Network:
    import timm

    module = timm.create_model(name, bool(weights), pretrained_cfg_overlay={"file": weights})
    facts = module.pretrained_cfg
    example = {"image": inputs.picture([1, *facts["input_size"]])}
    return Network(module, example, facts["mean"], facts["std"])


def _yolo(weights: Path | None) -> Network:
    os.environ["YOLO_OFFLINE"] = "true"  # no usage reporting
    import ultralytics

    module = ultralytics.YOLO(weights or f"{YOLO}.yaml").model.float()
    head = module.model[-1]
    head.export, head.format = True, "onnx"
    for block in module.modules():  # as its own exporter does
        block.forward = getattr(block, "forward_split", block.forward)
    return Network(module, {"image": inputs.picture([1, 3, _YOLO_SIDE, _YOLO_SIDE])})


def _fit_statistics(norm: nn.Module, arguments: tuple[Tensor]) -> None:
    """Scales a batch norm's results to unit size.

    Taking away their mean too would make an untrained network chaotic: a rounding error would grow
    with each layer, until no engine passed the check in fp16.
    """
    norm.running_var.fill_(arguments[0].square().mean())


def _seed(network: Network, photo: Path | None) -> None:
    """Makes every layer count. A fresh network's signal fades, and its branches may start as 0.

    The statistics come from the input that will be timed: through swishes, a stronger one explodes.
    """
    feed = dict(network.example)
    if photo and "image" in feed:
        size = feed["image"].shape[2:]
        feed["image"] = inputs.photo(photo, size, network.mean, network.deviation)
    for name, values in network.module.named_parameters():
        if name.endswith("bias"):
            values.normal_(std=0.05)
        elif values.dim() == 1 and values.abs().max() < 1e-3:  # the gain of a residual branch
            values.uniform_(0.1, 0.3)
    norms = [one for one in network.module.modules() if hasattr(one, "running_var")]
    hooks = [norm.register_forward_pre_hook(_fit_statistics) for norm in norms]
    network.module(*map(torch.from_numpy, feed.values()))
    for hook in hooks:
        hook.remove()


def build(name: str, weights: Path | None, photo: Path | None) -> Network:
    torch.manual_seed(0)
    if name == ENCODER:
        network = _encoder()
    else:
        network = _yolo(weights) if name == YOLO else _timm(name.removeprefix("timm/"), weights)
    network.module.eval().requires_grad_(False)
    if weights is None:
        _seed(network, photo)
    return network
