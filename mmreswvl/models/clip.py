"""CLIP's two towers and their weights. No other module imports open_clip."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import open_clip
import torch
from mmaction.registry import MODELS
from mmengine.model import BaseModule
from open_clip.factory import load_state_dict
from open_clip.model import _build_text_tower, _build_vision_tower
from open_clip.modified_resnet import AttentionPool2d, ModifiedResNet
from torch import Tensor, nn

from mmreswvl.errors import InputError
from mmreswvl.models.weights import load_strictly

Architecture = str | Mapping[str, Any]

START_TOKEN, FULL_STOP_TOKEN, END_TOKEN = 49406, 269, 49407
_PLAIN_TEXT_OPTIONS = {"context_length", "vocab_size", "width", "heads", "layers", "mlp_ratio"}


def clip_config(arch: Architecture) -> dict[str, Any]:
    """Return open_clip's config of a model, given its name, its JSON file or the config itself."""
    if not isinstance(arch, str):
        config = dict(arch)
    elif arch.endswith(".json"):
        try:
            content = json.loads(Path(arch).expanduser().read_bytes())
        except ValueError as error:
            raise InputError(f"{arch}: not JSON: {error}") from error
        config = content.get("model_cfg", content)
    else:
        config = open_clip.get_model_config(arch)
    if config is None:
        raise InputError(
            f"open_clip has no architecture {arch!r}. OpenAI's ResNet-50 and ViT-B/16 are "
            "'RN50-quickgelu' and 'ViT-B-16-quickgelu'."
        )
    text = config.get("text_cfg", {})
    unusual = set(text) - _PLAIN_TEXT_OPTIONS
    if unusual or text.get("vocab_size") != END_TOKEN + 1 or "vision_cfg" not in config:
        raise InputError(
            f"{arch!r} is not supported: it needs an image tower, and CLIP's own text tower and "
            f"vocabulary, but its text tower is {text}"
        )
    return config


def clip_normalisation(arch: Architecture, pretrained: str | None) -> tuple[Any, Any]:
    """The mean and spread of pixels, from 0 to 1, of a tag's weights; OpenAI's for a file's."""
    card = open_clip.get_pretrained_cfg(arch, pretrained or "") if isinstance(arch, str) else {}
    return (
        card.get("mean", open_clip.OPENAI_DATASET_MEAN),
        card.get("std", open_clip.OPENAI_DATASET_STD),
    )


def _download(arch: Architecture, tag: str) -> Path:
    if not (isinstance(arch, str) and open_clip.get_pretrained_cfg(arch, tag)):
        raise InputError(f"pretrained={tag!r} is neither a file nor open_clip weights for {arch!r}")
    source = open_clip.get_pretrained_cfg(arch, tag)
    if source.get("quick_gelu", False) != clip_config(arch).get("quick_gelu", False):
        twin = arch.removesuffix("-quickgelu") if "quickgelu" in arch else f"{arch}-quickgelu"
        raise InputError(f"the {tag!r} weights need arch={twin!r}, not {arch!r}")
    try:
        return Path(open_clip.download_pretrained(source))
    except OSError as error:
        raise InputError(
            f"the {tag!r} weights of {arch} could not be downloaded. Without a network, copy the "
            f"weights file from https://huggingface.co/{source.get('hf_hub', '')} and pass "
            "--cfg-options model.backbone.pretrained=FILE"
        ) from error


def _read_weights(arch: Architecture, pretrained: str) -> dict[str, Tensor]:
    path = Path(pretrained).expanduser()
    if not path.is_file():
        path = _download(arch, pretrained)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                # OpenAI's own .pt files are TorchScript archives.
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    return torch.jit.load(path, map_location="cpu").state_dict()
        return load_state_dict(str(path), weights_only=True)
    except Exception as error:  # Each format has its own errors for a damaged file.
        raise InputError(f"{path}: not a readable file of CLIP weights") from error


class OneQueryAttentionPool(nn.Module):
    """CLIP's attention pool, computing only the one query whose answer it keeps.

    With one query, keys and values need no projection at each position: the key projection moves
    onto the query, and the value projection comes after the pooling.
    """

    def __init__(self, pool: AttentionPool2d) -> None:
        super().__init__()
        self.positional_embedding = pool.positional_embedding
        self.q_proj, self.k_proj = pool.q_proj, pool.k_proj
        self.v_proj, self.c_proj = pool.v_proj, pool.c_proj
        self.num_heads = pool.num_heads
        self.k_proj.bias.requires_grad_(False)  # It shifts all scores alike, so has no effect.

    def forward(self, x: Tensor) -> Tensor:
        """(N, C, H, W) to (N, D)."""
        with torch.autocast(x.device.type, enabled=False):
            tokens = x.float().flatten(2).transpose(1, 2)
            tokens = torch.cat([tokens.mean(1, keepdim=True), tokens], 1)
            tokens = tokens + self.positional_embedding
            heads = (self.num_heads, -1)
            query = self.q_proj(tokens[:, 0]).unflatten(1, heads).transpose(0, 1)
            probe = query @ self.k_proj.weight.unflatten(0, heads) * query.shape[-1] ** -0.5
            pooled = (probe.transpose(0, 1) @ tokens.transpose(1, 2)).softmax(-1) @ tokens
            values = pooled.transpose(0, 1) @ self.v_proj.weight.unflatten(0, heads).transpose(1, 2)
            return self.c_proj(values.transpose(0, 1).flatten(1) + self.v_proj.bias)


@MODELS.register_module()
class CLIPImageEncoder(BaseModule):
    """CLIP's image tower as an MMAction2 backbone.

    Args:
        arch: An open_clip architecture, by name, as its JSON file or as a dict.
        pretrained: An open_clip tag or a file, read by `init_weights`. None leaves random weights.
    """

    DEFAULT_ARCH, DEFAULT_WEIGHTS = "RN50-quickgelu", "openai"

    def __init__(
        self, arch: Architecture = DEFAULT_ARCH, pretrained: str | None = DEFAULT_WEIGHTS
    ) -> None:
        super().__init__()
        self.arch, self.pretrained = arch, pretrained
        config = clip_config(arch)
        self.visual = _build_vision_tower(
            config["embed_dim"], dict(config["vision_cfg"]), config.get("quick_gelu", False)
        )
        if isinstance(self.visual, ModifiedResNet):
            self.visual.attnpool = OneQueryAttentionPool(self.visual.attnpool)
        size = self.visual.image_size  # Some releases of open_clip keep one number.
        self.image_size = (size, size) if isinstance(size, int) else tuple(size)
        self.visual.to(memory_format=torch.channels_last)

    def init_weights(self) -> None:
        if self.pretrained:
            weights = _read_weights(self.arch, self.pretrained)
            own = {key: value for key, value in weights.items() if key.startswith("visual.")}
            load_strictly(self, own, self.pretrained)

    def forward(self, images: Tensor) -> Tensor:
        """Normalised (N, 3, H, W) to float32 (N, D, 1, 1)."""
        if tuple(images.shape[-2:]) != self.image_size:
            raise InputError(
                f"this CLIP takes images of {self.image_size} pixels, not "
                f"{tuple(images.shape[-2:])}; set model.data_preprocessor.size or the crop size"
            )
        features = self.visual(images.contiguous(memory_format=torch.channels_last))
        return features.float()[:, :, None, None]


class CLIPTextEncoder(nn.Module):
    """CLIP's frozen text tower, taking embedded words instead of token numbers."""

    marks: Tensor
    logit_scale: Tensor

    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.arch = arch
        config = clip_config(arch)
        # Only three rows of the vocabulary are ever used, so the tower is built with only those.
        tower = _build_text_tower(
            config["embed_dim"],
            {**config["text_cfg"], "vocab_size": 3},
            config.get("quick_gelu", False),
        )
        self.transformer, self.ln_final = tower.transformer, tower.ln_final
        self.positional_embedding = tower.positional_embedding
        self.text_projection = tower.text_projection
        self.register_buffer("marks", tower.token_embedding.weight.detach())
        self.register_buffer("logit_scale", torch.tensor(100.0).log())
        self.width, self.out_channels = self.text_projection.shape
        self.max_words = len(self.positional_embedding) - len(self.marks)
        self.requires_grad_(False)

    def load_pretrained(self, pretrained: str) -> None:
        weights = _read_weights(self.arch, pretrained)
        weights = {key.removeprefix("text."): value for key, value in weights.items()}
        if "token_embedding.weight" in weights:
            vocabulary = weights["token_embedding.weight"]
            weights["marks"] = vocabulary[[START_TOKEN, FULL_STOP_TOKEN, END_TOKEN]]
        parts = {key.partition(".")[0] for key in self.state_dict()}
        own = {key: value for key, value in weights.items() if key.partition(".")[0] in parts}
        load_strictly(self, own, pretrained)

    def forward(self, words: Tensor) -> Tensor:
        """Encode (P, L, width) as the sentences "<start> words . <end>", giving (P, D).

        The tower is causal, so the padding that CLIP puts after the end token can be left out.
        """
        marks = self.marks.expand(len(words), -1, -1)
        tokens = torch.cat([marks[:, :1], words, marks[:, 1:]], 1)
        length = tokens.shape[1]
        causal = tokens.new_full((length, length), -torch.inf).triu(1)
        tokens = self.transformer(tokens + self.positional_embedding[:length], attn_mask=causal)
        return self.ln_final(tokens[:, -1]) @ self.text_projection
