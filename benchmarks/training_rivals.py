"""Training as a user would write it without mmreswvl. Nothing here imports it."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LAYOUTS = ("contiguous", "channels-last")


def _memory_format(layout: str) -> torch.memory_format:
    return torch.contiguous_format if layout == "contiguous" else torch.channels_last


def _seconds_a_step(step: Callable[[], Tensor], untimed: int, timed: int) -> float:
    """A GPU is waited for only before and after the timed steps."""
    [step() for _ in range(untimed)][-1].item()
    start = time.perf_counter()
    [step() for _ in range(timed)][-1].item()
    return (time.perf_counter() - start) / timed


def prompt_step(layout: str, batch_size: int, amp: bool, untimed: int, timed: int) -> float:
    """An open_clip loop with learned prompts, on images that are on the device already."""
    import open_clip

    model = open_clip.create_model("RN50-quickgelu", "openai", device=DEVICE)
    model.requires_grad_(False).visual.requires_grad_(True).train()
    model.visual.to(memory_format=_memory_format(layout))
    fixed = model.token_embedding(open_clip.tokenize(["x " * 11 + "."] * 7).to(DEVICE))
    words = nn.Parameter(0.02 * torch.randn(7, 11, fixed.shape[-1], device=DEVICE))
    optimiser = torch.optim.AdamW([words, *model.visual.parameters()], 5e-5, fused=True)
    scaler = torch.amp.GradScaler(DEVICE, enabled=amp and DEVICE == "cuda")
    images = torch.randn(batch_size, 3, 224, 224).to(DEVICE, memory_format=_memory_format(layout))
    labels = torch.randint(0, 7, (batch_size,), device=DEVICE)

    def step() -> Tensor:
        with torch.autocast(DEVICE, enabled=amp):
            tokens = torch.cat([fixed[:, :1], words, fixed[:, 12:]], 1) + model.positional_embedding
            ends = model.ln_final(model.transformer(tokens, attn_mask=model.attn_mask))[:, 13]
            text = F.normalize(ends @ model.text_projection)
            logits = 100 * model.encode_image(images, normalize=True) @ text.T
            loss = F.cross_entropy(logits, labels)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        return loss.detach()

    return _seconds_a_step(step, untimed, timed)


class PlainTCN(nn.Module):
    """The paper's TCN. Its convolutions are 2D, since 1D ones cannot be channels-last."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Conv2d(1024, 256, 1), nn.Conv2d(256, 7, 1)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.ZeroPad2d((2 * 2**i, 0, 0, 0)),
                nn.Conv2d(256, 256, (1, 3), dilation=(1, 2**i)),
                nn.ReLU(),
                nn.Conv2d(256, 256, 1),
                nn.Dropout(),
            )
            for i in range(8)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for layer in self.layers:
            x = x + layer(x)
        return self.last(x)


def tcn_epoch(layout: str, videos: int, seconds: int, epochs: int) -> float:
    """Seconds an epoch, on features that are on the device already."""
    model = PlainTCN().to(DEVICE, memory_format=_memory_format(layout))
    optimiser = torch.optim.AdamW(model.parameters(), 5e-4, fused=True)
    features = torch.randn(videos, 1024, 1, seconds).to(
        DEVICE, memory_format=_memory_format(layout)
    )
    labels = torch.randint(0, 7, (1, 1, seconds), device=DEVICE)

    def epoch() -> Tensor:
        for video in features.split(1):
            loss = F.cross_entropy(model(video), labels)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        return loss.detach()

    return _seconds_a_step(epoch, 1, epochs)


def augment_with_torchvision(files: Sequence[Path]) -> None:
    from torchvision.io import decode_image
    from torchvision.transforms import InterpolationMode, v2

    warp = v2.RandomAffine(15, (0.1, 0.1), (0.9, 1.2), interpolation=InterpolationMode.BILINEAR)
    augment = v2.Compose([v2.RandomHorizontalFlip(), warp, v2.CenterCrop(224)])
    for file in files:
        augment(decode_image(str(file)))


def augment_with_opencv(files: Sequence[Path]) -> None:
    import cv2

    for file in files:
        image = cv2.cvtColor(cv2.imread(str(file)), cv2.COLOR_BGR2RGB)
        if np.random.random() < 0.5:
            image = cv2.flip(image, 1)
        side = len(image)
        angle, scale = np.random.uniform(-15, 15), np.random.uniform(0.9, 1.2)
        warp = cv2.getRotationMatrix2D((side / 2, side / 2), angle, scale)
        warp[:, 2] += np.random.uniform(-0.1, 0.1, 2) * side - (side - 224) / 2
        torch.from_numpy(cv2.warpAffine(image, warp, (224, 224))).permute(2, 0, 1).contiguous()
