"""Every adapter, held to the one contract. The answers come from each library's own API."""

import json

import open_clip
import pytest
import timm
import torch
import torchvision
from mmaction.registry import MODELS

from mmreswvl.cli import main
from mmreswvl.errors import InputError
from mmreswvl.models import FrameEncoder
from mmreswvl.models.model_file import ModelFile
from tests.runs import TINY_CLIP

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def from_open_clip(arch):
    def make(_):
        model = open_clip.create_model(arch, pretrained="openai").eval()
        own = model.visual.preprocess_cfg
        backbone = {"type": "CLIPImageEncoder", "arch": arch}
        return backbone, None, (own["mean"], own["std"], 224), model.encode_image

    return make


def from_timm(name, pretrained=True, **settings):
    """Without pretrained weights, random ones in a file serve as such."""

    def make(folder):
        model = timm.create_model(name, pretrained=pretrained, num_classes=0, **settings).eval()
        backbone = {"type": f"timm.{name}", **settings}
        if not pretrained:
            torch.save(model.state_dict(), folder / "weights.pth")
            backbone["pretrained"] = str(folder / "weights.pth")
        own = timm.data.resolve_model_data_config(model)
        return backbone, None, (own["mean"], own["std"], own["input_size"][-1]), model

    return make


def dinov2(_):
    model = timm.create_model(DINOV2, pretrained=True, img_size=224).eval()

    def embed(images):
        tokens = model.forward_features(images)
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    return {"type": f"timm.{DINOV2}", "pool": "token+mean"}, {"size": 224}, (*IMAGENET, 224), embed


def real_resnet50(folder):
    """torchvision's ResNet-50 with ImageNet's weights, and a file of them."""
    weights = timm.create_model("resnet50.tv_in1k", pretrained=True).state_dict()
    torch.save(weights, folder / "resnet50.pth")
    model = torchvision.models.resnet50().eval()
    model.load_state_dict(weights)
    model.fc = torch.nn.Identity()
    return model, weights


def from_mmaction(folder):
    backbone = {"type": "ResNet", "depth": 50, "pretrained": str(folder / "resnet50.pth")}
    return backbone, None, (*IMAGENET, 224), real_resnet50(folder)[0]


def from_torchvision(folder):
    model, weights = real_resnet50(folder)
    name = torchvision.models.ResNet50_Weights.IMAGENET1K_V1.url.rpartition("/")[2]
    (folder / "hub" / "checkpoints").mkdir(parents=True)
    torch.save(weights, folder / "hub" / "checkpoints" / name)  # As if it had been downloaded.
    return {"type": "torchvision.resnet50"}, None, (*IMAGENET, 224), model


CASES = {
    "CLIP RN50": from_open_clip("RN50-quickgelu"),
    "CLIP ViT-B/16": from_open_clip("ViT-B-16-quickgelu"),
    "timm ResNet-50": from_timm("resnet50.tv_in1k"),
    "timm DINOv2-S": dinov2,
    "timm Swin": from_timm("swin_tiny_patch4_window7_224", False, depths=(1, 1, 1, 1)),
    "timm at its own size and mean": from_timm("test_efficientnet_gn.r160_in1k", False),
    "MMAction2 ResNet-50": from_mmaction,
    "torchvision ResNet-50": from_torchvision,
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """A backbone's config, its preprocessor's, frames, and the library's features of them."""
    folder = tmp_path_factory.mktemp("encoder")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(folder))
        backbone, preprocessor, (mean, std, size), embed = CASES[request.param](folder)
        patches = torch.randint(256, (2, 8, 8, 3), generator=torch.Generator().manual_seed(0))
        frames = patches.repeat_interleave(size // 8, 1).repeat_interleave(size // 8, 2).byte()
        images = (frames / 255 - torch.tensor(mean)) / torch.tensor(std)
        with torch.no_grad():
            features = embed(images.permute(0, 3, 1, 2))
        yield backbone, preprocessor, frames, features


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert (found - expected).norm() <= 1e-3 * expected.norm()


@torch.no_grad()
def test_a_frozen_encoder_gives_the_librarys_features_and_rebuilds_without_a_path(case):
    backbone, preprocessor, frames, expected = case
    encoder = FrameEncoder(backbone, preprocessor)
    encoder.load_pretrained()
    assert_close(encoder.train().encode(frames), expected)
    assert encoder.width == expected.shape[1]

    stored = json.dumps([encoder.architecture(), encoder.adapter.source()])
    assert "/" not in stored
    rebuilt = FrameEncoder(**json.loads(stored)[0])
    rebuilt.load_state_dict(encoder.state_dict())
    assert_close(rebuilt.folded().encode(frames[:1]), expected[:1])


@torch.no_grad()
def test_stage_1_starts_from_the_same_features(case):
    backbone, preprocessor, frames, expected = case
    head = {"type": "LinearPhaseHead", "num_classes": 3, "dropout_ratio": 0}
    parts = {"backbone": backbone, "data_preprocessor": preprocessor, "cls_head": head}
    model = MODELS.build({"type": "FramePhaseRecognizer", **parts})
    model.init_weights()
    inputs = model.data_preprocessor({"inputs": frames[:1].permute(0, 3, 1, 2)[:, None]})["inputs"]
    assert_close(model.eval()(inputs), model.cls_head.fc_cls(expected[:1]))
    assert any(weight.requires_grad for weight in model.backbone.parameters())


@pytest.mark.parametrize("config", ["conventional_cholec80", "clip_frozen_cholec80"])
def test_naming_a_timm_model_is_enough_for_a_frozen_run(project, config):
    name = "test_efficientnet_gn.r160_in1k"
    torch.save(weights := timm.create_model(name).state_dict(), "weights.pth")
    project.clip = {"type": f"timm.{name}", "pretrained": "weights.pth"}
    options = [option for option in project.arguments("stage1=None") if ".size" not in option]
    assert main(["train", config, *options]) == 0

    stored = ModelFile.load(project.model)
    encoder = {k: v for k, v in weights.items() if not k.startswith("classifier")}
    assert all(torch.equal(stored.state_dict[f"encoder.backbone.{k}"], encoder[k]) for k in encoder)
    own = {"type": "FramePreprocessor", "mean": [127.5] * 3, "std": [127.5] * 3, "size": 160}
    assert stored.architecture["data_preprocessor"] == own


def test_clip_takes_the_one_number_that_open_clip_3_keeps_as_its_size(monkeypatch):
    build = open_clip.model._build_vision_tower

    def as_in_release_3(*arguments):
        tower = build(*arguments)
        tower.image_size = 64
        return tower

    monkeypatch.setattr("mmreswvl.models.clip._build_vision_tower", as_in_release_3)
    assert FrameEncoder({"type": "CLIPImageEncoder", "arch": TINY_CLIP}).width == 32


@pytest.mark.parametrize(
    ("backbone", "blocks", "cause"),
    [
        ({"type": "timm.resnet_18"}, None, "did you mean resnet18"),
        ({"type": "timm.resnet10t", "pretraned": False}, None, "did you mean pretrained"),
        ({"type": "timm.resnet10t", "pretrained": "nowhere.pth"}, None, "is not a file"),
        ({"type": "timm.resnet10t", "pretrained": __file__}, None, "could not be loaded"),
        ({"type": "timm.resnet10t"}, 2, "vision transformers"),
        ({"type": "timm.test_vit"}, 99, "has 1 to"),
    ],
)
def test_a_wrong_backbone_is_named(backbone, blocks, cause):
    with pytest.raises(InputError, match=cause):
        FrameEncoder(backbone, None, blocks).load_pretrained()
