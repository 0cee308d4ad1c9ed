"""Small networks of the kinds that neither torchvision nor timm offers in a small size."""

import torch
import torchvision
from torch import nn
from torch.nn import functional


def block(channels_in, channels_out, kernel=3, stride=1):
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(channels_out),
        nn.SiLU(),
    )


class CrossStage(nn.Module):
    def __init__(self, channels_in, channels_out):
        super().__init__()
        half = channels_out // 2
        self.enter = block(channels_in, channels_out, 1)
        self.bottleneck = nn.Sequential(block(half, half), block(half, half))
        self.leave = block(3 * half, channels_out, 1)

    def forward(self, x):
        a, b = self.enter(x).chunk(2, 1)
        return self.leave(torch.cat([a, b, b + self.bottleneck(b)], 1))


class Yolo(nn.Module):
    """A one-stage detector: focus stem, pyramid pooling, two scales, boxes as distributions."""

    bins = 8
    classes = 5

    def __init__(self):
        super().__init__()
        self.fine = nn.Sequential(block(12, 16), block(16, 32, 3, 2), CrossStage(32, 32))
        self.coarse = nn.Sequential(block(32, 48, 3, 2), CrossStage(48, 48))
        self.pyramid = block(3 * 48, 48, 1)
        self.merge = CrossStage(32 + 48, 32)
        outputs = 4 * self.bins + self.classes
        self.heads = nn.ModuleList(nn.Conv2d(channels, outputs, 1) for channels in (32, 48))

    def decode(self, x, stride):
        height, width = x.shape[2:]
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centres = torch.stack([columns, rows]).flatten(1) + 0.5
        sides, scores = x.flatten(2).split([4 * self.bins, self.classes], 1)
        weights = sides.unflatten(1, (4, self.bins)).softmax(2)
        near, far = (weights * torch.arange(self.bins)[:, None]).sum(2).chunk(2, 1)
        return torch.cat([centres - near, centres + far], 1) * stride, scores.sigmoid()

    def forward(self, x):
        x = torch.cat([x[..., row::2, column::2] for row in (0, 1) for column in (0, 1)], 1)
        fine = self.fine(x)
        coarse = self.coarse(fine)
        pooled = functional.max_pool2d(coarse, 5, 1, 2)
        coarse = self.pyramid(
            torch.cat([coarse, pooled, functional.max_pool2d(pooled, 5, 1, 2)], 1)
        )
        fine = self.merge(torch.cat([fine, functional.interpolate(coarse, scale_factor=2.0)], 1))
        boxes, scores = zip(
            self.decode(self.heads[0](fine), 4), self.decode(self.heads[1](coarse), 8), strict=True
        )
        return torch.cat(boxes, 2), torch.cat(scores, 2)


class UNet(nn.Module):
    """A segmenter that enlarges in each of the usual ways."""

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"),
            nn.InstanceNorm2d(8, affine=True),
            nn.PReLU(8),
        )
        self.second = nn.Sequential(nn.MaxPool2d(3, 2, ceil_mode=True), block(8, 16))
        self.third = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(16, 32, 3, 1, 2, 2), nn.Mish())
        self.up = nn.ConvTranspose2d(32, 16, 3, 2, 1, 1, groups=2)
        self.shuffle = nn.Sequential(block(32, 32), nn.GroupNorm(4, 32), nn.PixelShuffle(2))
        self.last = nn.Conv2d(8 + 8 + 32 + 16, 4, 1)

    def forward(self, x):
        first = self.first(x)
        second = self.second(first)
        third = self.third(second)
        parts = [
            first,
            self.shuffle(torch.cat([second, self.up(third)], 1)),
            functional.interpolate(third, x.shape[2:], mode="bilinear", align_corners=True),
            functional.interpolate(second, scale_factor=2.0, mode="bicubic"),
        ]
        return self.last(torch.cat(parts, 1)).log_softmax(1)


class Crnn(nn.Module):
    """A text-line reader."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(block(3, 8, 3, 2), block(8, 16, 3, 2))
        self.lstm = nn.LSTM(16 * 8, 24, num_layers=2, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(48, 20, batch_first=True)
        self.letters = nn.Conv1d(20, 11, 3)

    def forward(self, x):
        columns = self.features(x).flatten(1, 2).transpose(1, 2)
        return self.letters(self.gru(self.lstm(columns)[0])[0].transpose(1, 2))


class Detr(nn.Module):
    """An encoder and a decoder of PyTorch's own transformer layers."""

    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 32, 8, 8)
        self.transformer = nn.Transformer(32, 4, 1, 1, 64)
        self.queries = nn.Parameter(torch.randn(6, 1, 32))

    def forward(self, x):
        tokens = self.patches(x).flatten(2).permute(2, 0, 1)
        mask = torch.ones(6, 6, dtype=torch.bool).triu(1)
        found = self.transformer(
            tokens, self.queries.repeat(1, x.shape[0], 1), tgt_mask=mask, tgt_is_causal=False
        )
        return torch.einsum("qbc,tbc->bqt", found, tokens), found.topk(3).values


class RoiHead(nn.Module):
    """The second stage of a two-stage detector, whose sizes depend on the data."""

    def __init__(self):
        super().__init__()
        self.features = block(3, 8, 3, 4)
        self.proposals = nn.Conv2d(8, 5, 1)
        self.classify = nn.Linear(8 * 3 * 3, 4)

    def forward(self, x):
        features = self.features(x)
        raw = self.proposals(features)[0].flatten(1).t().sigmoid()
        boxes = torch.cat([raw[:, :2] * 24, raw[:, :2] * 24 + raw[:, 2:4] * 8], 1)
        boxes = boxes[torchvision.ops.nms(boxes, raw[:, 4], 0.4)]
        regions = torch.cat([torch.zeros_like(boxes[:, :1]), boxes], 1)
        pooled = torchvision.ops.roi_align(features, regions, (3, 3), 0.25, 2, aligned=True)
        return boxes, self.classify(pooled.flatten(1))


class SpatialTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.locate = nn.Sequential(
            block(3, 8, 3, 2), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 6)
        )

    def forward(self, x):
        theta = self.locate(x).view(-1, 2, 3) + torch.eye(2, 3)
        grid = functional.affine_grid(theta, x.shape, align_corners=False)
        return functional.grid_sample(x, grid, align_corners=False)
