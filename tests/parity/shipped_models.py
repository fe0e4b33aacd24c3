"""Networks of the kinds that teams ship, where no library at hand has one, and plain wrappers."""

import math

import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional


def conv_block(inputs, outputs, kernel=3, stride=1, activation=nn.ReLU):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        activation(),
    )


class UNet(nn.Module):
    """The deepest level goes up by a transposed convolution, and the others bilinearly."""

    def __init__(self, widths, classes=4):
        super().__init__()

        def twice(inputs, outputs):
            return nn.Sequential(conv_block(inputs, outputs), conv_block(outputs, outputs))

        self.down = nn.ModuleList(map(twice, [3, *widths], widths))
        self.up = nn.ModuleList(
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True) for _ in widths[2:]
        )
        self.up.insert(0, nn.ConvTranspose2d(widths[-1], widths[-1], 2, 2))
        rising = widths[::-1]
        self.merge = nn.ModuleList(
            twice(wide + narrow, narrow) for wide, narrow in zip(rising, rising[1:], strict=False)
        )
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            x = block(functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([skip, up(x)], 1))
        scores = self.head(x)
        return scores, scores.argmax(1)


class Segmenter(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        scores = self.model(images)["out"]
        return scores, scores.argmax(1)


def silu_block(inputs, outputs, kernel=1, stride=1):
    return conv_block(inputs, outputs, kernel, stride, nn.SiLU)


class CrossStage(nn.Module):
    def __init__(self, inputs, outputs, depth, residual):
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.first = silu_block(inputs, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(silu_block(half, half, 3), silu_block(half, half, 3))
            for _ in range(depth)
        )
        self.last = silu_block((2 + depth) * half, outputs)

    def forward(self, x):
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """An anchor-free detector with YOLOv8's layout, for one image. At width 16 it is the nano."""

    BINS = 16

    def __init__(self, w, classes):
        super().__init__()
        self.stem = silu_block(3, w, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(silu_block(n * w, 2 * n * w, 3, 2), CrossStage(*[2 * n * w] * 2, d, True))
            for n, d in ((1, 1), (2, 2), (4, 2), (8, 1))
        )
        self.narrow, self.widen = silu_block(16 * w, 8 * w), silu_block(32 * w, 16 * w)
        self.neck = nn.ModuleList(
            CrossStage(a * w, b * w, 1, False) for a, b in ((24, 8), (12, 4), (12, 8), (24, 16))
        )
        self.lower = nn.ModuleList(silu_block(n * w, n * w, 3, 2) for n in (4, 8))

        def heads(width, outputs):
            return nn.ModuleList(
                nn.Sequential(
                    silu_block(n * w, width, 3),
                    silu_block(width, width, 3),
                    nn.Conv2d(width, outputs, 1),
                )
                for n in (4, 8, 16)
            )

        self.sides, self.classes = heads(4 * w, 4 * self.BINS), heads(5 * w, classes)

    def features(self, x):
        x, levels = self.stem(x), []
        for stage in self.stages:
            x = stage(x)
            levels.append(x)
        pooled = [self.narrow(x)]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        deep = self.widen(torch.cat(pooled, 1))
        middle = self.neck[0](torch.cat([functional.interpolate(deep, None, 2), levels[2]], 1))
        fine = self.neck[1](torch.cat([functional.interpolate(middle, None, 2), levels[1]], 1))
        middle = self.neck[2](torch.cat([self.lower[0](fine), middle], 1))
        return fine, middle, self.neck[3](torch.cat([self.lower[1](middle), deep], 1))

    def forward(self, image):
        boxes, scores = [], []
        for x, sides, classes in zip(self.features(image), self.sides, self.classes, strict=True):
            bins = sides(x).view(4, self.BINS, -1).softmax(1)
            reach = (bins * torch.arange(self.BINS, dtype=x.dtype)[:, None]).sum(1)
            rows, columns = (torch.arange(size, dtype=x.dtype) + 0.5 for size in x.shape[2:])
            centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1)
            stride = image.shape[2] // x.shape[2]
            boxes.append(torch.cat([centres - reach[:2], centres + reach[2:]]) * stride)
            scores.append(classes(x)[0].flatten(1).sigmoid())
        boxes = torch.cat(boxes, 1).T
        scores, labels = torch.cat(scores, 1).max(0)
        # Untrained scores have no natural threshold, so it lies among the best.
        (likely,) = torch.nonzero(scores > 0.7 * scores.max() + 0.3 * scores.mean(), as_tuple=True)
        boxes, scores, labels = boxes[likely], scores[likely], labels[likely]
        kept = torchvision.ops.nms(boxes + 1024 * labels[:, None], scores, 0.45)
        return boxes[kept], scores[kept], labels[kept]


class Detector(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, image):
        (found,) = self.model([image[0]])
        return found["boxes"], found["scores"], found["labels"]


class Upscaler(nn.Module):
    """SRResNet, with reflected borders."""

    def __init__(self, width, depth):
        super().__init__()

        def conv(inputs, outputs, kernel=3):
            return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")

        self.first = nn.Sequential(conv(3, width, 9), nn.PReLU(width))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                conv(width, width),
                nn.InstanceNorm2d(width, affine=True),
                nn.LeakyReLU(0.2),
                conv(width, width),
            )
            for _ in range(depth)
        )
        self.last = nn.Sequential(
            conv(width, 4 * width), nn.PixelShuffle(2), nn.PReLU(), conv(width, 3)
        )

    def forward(self, image):
        x = self.first(image)
        for block in self.blocks:
            x = x + block(x)
        return self.last(x) + functional.interpolate(image, None, 2, "bicubic")


class DiffusionBlock(nn.Module):
    """A level of Stable Diffusion's U-Net: a residual block, a transformer, and the way up."""

    def __init__(self, width, text):
        super().__init__()
        self.width = width
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.convs = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(8, width), nn.SiLU(), nn.Conv2d(width, width, 3, 1, 1))
            for _ in range(2)
        )
        self.into = nn.Sequential(nn.GroupNorm(8, width), nn.Conv2d(width, width, 1))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.attention = nn.ModuleList(
            nn.ModuleList(nn.Linear(size, width) for size in (width, source, source, width))
            for source in (width, text)
        )
        self.gated, self.back = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)
        self.up = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(width, width, 3, 1, 1))

    @staticmethod
    def attend(layers, x, source):
        q, k, v = (
            layer(value).unflatten(2, (8, -1)).transpose(1, 2)
            for layer, value in zip(layers, (x, source, source), strict=False)
        )
        joined = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        return layers[3](joined)

    def forward(self, latent, step, text):
        half = self.width // 2
        angles = step[:, None].float() * torch.exp(-math.log(10000) * torch.arange(half) / half)
        time = self.time(torch.cat([angles.cos(), angles.sin()], 1))
        latent = latent + self.convs[1](self.convs[0](latent) + time[:, :, None, None])
        x = self.into(latent).flatten(2).transpose(1, 2)
        normed = self.norms[0](x)
        x = x + self.attend(self.attention[0], normed, normed)
        x = x + self.attend(self.attention[1], self.norms[1](x), text)
        values, gates = self.gated(self.norms[2](x)).chunk(2, -1)
        x = x + self.back(values * functional.gelu(gates))
        return self.up(latent + x.transpose(1, 2).reshape(latent.shape))


class Tagger(nn.Module):
    def __init__(self, cell, width):
        super().__init__()
        self.words = nn.Embedding(1000, width)
        self.cell = cell(width, width, 2, batch_first=True, bidirectional=True)
        self.tags = nn.Linear(2 * width, 17)

    def forward(self, ids):
        return self.tags(self.cell(self.words(ids))[0]).log_softmax(-1)


class Named(nn.Module):
    """A model of transformers, with plain tensors in and out."""

    def __init__(self, model, inputs, outputs, **options):
        super().__init__()
        self.model, self.inputs, self.outputs, self.options = model, inputs, outputs, options

    def forward(self, *values):
        result = self.model(**dict(zip(self.inputs, values, strict=True)), **self.options)
        return tuple(result[name] for name in self.outputs)


class Decoder(nn.Module):
    """Takes the ids, the mask and any past keys and values. Gives logits and the new cache."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask, *past):
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        positions = (mask.cumsum(1) - 1)[:, -ids.shape[1] :]
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        layers = result.past_key_values.layers
        return result.logits, *(part for layer in layers for part in (layer.keys, layer.values))
