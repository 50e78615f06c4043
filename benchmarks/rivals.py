"""What a user would write without mmreswvl. Nothing here imports it."""

from pathlib import Path

import numpy as np
import open_clip
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.harness import median_seconds

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _rn50() -> tuple:
    model, _, preprocess = open_clip.create_model_and_transforms("RN50-quickgelu", "openai")
    return model.to(DEVICE), preprocess


def arithmetic_limit() -> float:
    """GFLOP/s of a large float32 convolution, the most that torch gets from this machine."""
    images = torch.randn(4, 512, 56, 56, device=DEVICE).to(memory_format=torch.channels_last)
    kernel = torch.randn(512, 512, 3, 3, device=DEVICE).to(memory_format=torch.channels_last)
    seconds = median_seconds(lambda: F.conv2d(images, kernel, padding=1)[0, 0, 0, 0].item(), 9)
    return 2 * kernel.numel() * 4 * 56 * 56 / seconds / 1e9


def prompt_training_step(batch_size: int) -> float:
    """A plain open_clip loop in float32 with 77 tokens, on images that are in memory already."""
    model, _ = _rn50()
    model.requires_grad_(False).visual.requires_grad_(True).train()
    fixed = model.token_embedding(open_clip.tokenize(["x " * 11 + "."] * 7).to(DEVICE))
    words = nn.Parameter(0.02 * torch.randn(7, 11, fixed.shape[-1], device=DEVICE))
    optimiser = torch.optim.AdamW([words, *model.visual.parameters()], 5e-5)
    images, labels = torch.randn(batch_size, 3, 224, 224), torch.randint(0, 7, (batch_size,))

    def step() -> float:
        tokens = torch.cat([fixed[:, :1], words, fixed[:, 12:]], 1) + model.positional_embedding
        ends = model.ln_final(model.transformer(tokens, attn_mask=model.attn_mask))[:, 13]
        text = F.normalize(ends @ model.text_projection)
        logits = 100 * model.encode_image(images.to(DEVICE), normalize=True) @ text.T
        loss = F.cross_entropy(logits, labels.to(DEVICE))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    return median_seconds(step, 5)


def features_from_file(video: Path, repeats: int) -> float:
    """decord, then open_clip's own preprocessing and encoder, 16 frames at a time."""
    import decord

    model, preprocess = _rn50()
    model.eval()

    @torch.no_grad()
    def extract() -> None:
        reader = decord.VideoReader(str(video))
        wanted = list(range(0, len(reader), round(reader.get_avg_fps())))
        for start in range(0, len(wanted), 16):
            frames = [reader[number].asnumpy() for number in wanted[start : start + 16]]
            images = torch.stack([preprocess(Image.fromarray(frame)) for frame in frames])
            model.encode_image(images.to(DEVICE)).cpu()

    return median_seconds(extract, repeats)


def export_plain_encoder(graph: Path) -> None:
    visual = _rn50()[0].visual.cpu().eval()
    torch.onnx.export(visual, (torch.zeros(1, 3, 224, 224),), graph, dynamo=True, verbose=False)


def onnx_step(graph: Path) -> float:
    """Seconds for one frame, with any graph."""
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    rng = np.random.default_rng(0)
    inputs = {
        each.name: rng.integers(0, 256, each.shape, np.uint8)
        if "uint8" in each.type
        else rng.random(each.shape, np.float32)
        for each in session.get_inputs()
    }
    return median_seconds(lambda: session.run(None, inputs), 100)


class PlainTCN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(1024, 256, 1), nn.Conv1d(256, 7, 1)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.ConstantPad1d((2 * 2**i, 0), 0),
                nn.Conv1d(256, 256, 3, dilation=2**i),
                nn.ReLU(),
                nn.Conv1d(256, 256, 1),
                nn.Dropout(),
            )
            for i in range(8)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for layer in self.layers:
            x = x + layer(x)
        return self.last(x)


def tcn_epoch(videos: int, seconds: int) -> float:
    model = PlainTCN().to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), 5e-4)
    features = torch.randn(videos, 1, 1024, seconds, device=DEVICE)
    labels = torch.randint(0, 7, (1, seconds), device=DEVICE)

    def epoch() -> float:
        for video in features:
            loss = F.cross_entropy(model(video), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.item()

    return median_seconds(epoch, 2)
