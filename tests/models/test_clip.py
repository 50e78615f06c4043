import copy

import open_clip
import pytest
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.optim import OptimWrapper
from mmengine.runner import load_checkpoint

from mmreswvl.errors import InputError
from mmreswvl.models import CLIPImageEncoder, CLIPPromptHead
from tests.runs import TINY_CLIP

PREPROCESSOR = {"type": "FramePreprocessor", "mean": [120] * 3, "std": [60] * 3, "size": 64}


@pytest.fixture(scope="module", params=["RN50-quickgelu", "ViT-B-16-quickgelu"])
def openai(request):
    return request.param, open_clip.create_model(request.param, pretrained="openai").eval()


def recognizer(tiny_clip, **head):
    head = {"type": "CLIPPromptHead", "num_classes": 7, **head}
    backbone = {"type": "CLIPImageEncoder", **tiny_clip}
    model = MODELS.build({"type": "CLIPPromptRecognizer", "backbone": backbone, "cls_head": head})
    model.init_weights()
    return model


@torch.no_grad()
def test_prompts_of_real_words_equal_encode_text(openai):
    arch, reference = openai
    tokens = open_clip.tokenize([f"{first} phase of an operation." for first in ("one", "two")])
    head = CLIPPromptHead(2, arch, prompt="independent", num_context=4)
    head.init_weights()
    head.prompts.references.copy_(reference.token_embedding(tokens[:, 1]))
    head.prompts.context.copy_(reference.token_embedding(tokens[0, 2:6]))

    text = reference.encode_text(tokens, normalize=True)
    torch.testing.assert_close(head.text_features(), text, atol=1e-5, rtol=1e-4)
    image = torch.randn(3, text.shape[1])
    logits = 100 * torch.nn.functional.normalize(image) @ text.T
    torch.testing.assert_close(head(image[:, :, None, None]), logits, atol=1e-3, rtol=1e-3)


def test_one_query_pool_has_open_clips_gradients(tiny_clip):
    reference = open_clip.CLIP(**TINY_CLIP).double().eval()
    reference.load_state_dict(torch.load(tiny_clip["pretrained"]))
    encoder = CLIPImageEncoder(**tiny_clip).eval()
    encoder.init_weights()
    images = torch.randn(3, 3, 64, 64)
    encoder(images).square().sum().backward()
    reference.encode_image(images.double()).square().sum().backward()
    for name, weight in encoder.named_parameters():
        found = torch.zeros_like(weight) if weight.grad is None else weight.grad
        expected = reference.get_parameter(name).grad.float()
        assert (found - expected).norm() <= 1e-3 * expected.norm() + 1e-8, name


@pytest.mark.parametrize("prompt", ["ordinal", "independent"])
def test_a_step_moves_prompts_and_encoder_but_not_the_text_tower(tiny_clip, prompt):
    model = recognizer(tiny_clip, prompt=prompt)
    before = copy.deepcopy(model.state_dict())
    batch = {
        "inputs": list(torch.randn(4, 1, 3, 64, 64)),
        "data_samples": [ActionDataSample().set_gt_label(label) for label in (0, 2, 3, 6)],
    }
    model.train_step(batch, OptimWrapper(torch.optim.AdamW(model.parameters(), 1e-3)))

    moved = {k for k, value in model.state_dict().items() if not torch.equal(value, before[k])}
    assert {"cls_head.prompts.references", "cls_head.prompts.context"} <= moved
    assert {k for k in before if k.startswith("backbone") and k.endswith("weight")} <= moved
    assert not [key for key in moved if "text_encoder" in key]


def test_ordinal_references_are_exactly_the_first_middle_and_last_tokens(tiny_clip):
    prompts = CLIPPromptHead(7, **tiny_clip).prompts
    tokens, (first, middle, last) = prompts()[:, 0], prompts.references
    assert torch.equal(tokens[[0, 3, 6]], prompts.references)
    torch.testing.assert_close(tokens[1], (2 * first + middle) / 3)
    torch.testing.assert_close(tokens[5], (middle + 2 * last) / 3)


@pytest.mark.parametrize(
    ("interpolation", "phase", "weights"),
    [("linear", 0, [2 / 3, 1 / 3, 0]), ("inverse", 1, [10 / 17, 5 / 17, 2 / 17])],
)
def test_ordinalclips_interpolations(tiny_clip, interpolation, phase, weights):
    prompts = CLIPPromptHead(7, **tiny_clip, interpolation=interpolation).prompts
    torch.testing.assert_close(prompts()[phase, 0], torch.tensor(weights) @ prompts.references)


def test_openais_torchscript_files_load(tiny_clip, tmp_path):
    clip = open_clip.CLIP(**TINY_CLIP).eval()
    clip.load_state_dict(torch.load(tiny_clip["pretrained"]))
    holder, images = torch.nn.Sequential(), torch.randn(1, 3, 64, 64)
    holder.visual = clip.visual
    torch.jit.trace(holder, images).save(tmp_path / "RN50.pt")
    encoder = CLIPImageEncoder(tiny_clip["arch"], str(tmp_path / "RN50.pt")).eval()
    encoder.init_weights()
    torch.testing.assert_close(encoder(images).flatten(1), clip.encode_image(images))


@pytest.mark.parametrize(
    ("arch", "pretrained", "cause"),
    [
        ("RN50", "openai", "RN50-quickgelu"),
        ("RN51", "openai", "no architecture"),
        ("RN50-quickgelu", "missing.pt", "neither a file nor"),
        ("ViT-B-16-SigLIP", "webli", "text tower"),
        ("roberta-ViT-B-32", None, "text tower"),
        ("RN50-quickgelu", "tiny", "another stage or architecture"),
        ("RN50-quickgelu", __file__, "not a readable file"),
    ],
)
def test_wrong_weights_are_refused(tiny_clip, arch, pretrained, cause):
    pretrained = tiny_clip["pretrained"] if pretrained == "tiny" else pretrained
    with pytest.raises(InputError, match=cause):
        CLIPImageEncoder(arch, pretrained).init_weights()


def test_mmengines_loader_cannot_leave_random_weights(tiny_clip, tmp_path):
    torch.save(recognizer(tiny_clip, prompt="independent").state_dict(), tmp_path / "other.pth")
    with pytest.raises(InputError, match="another shape"):
        load_checkpoint(recognizer(tiny_clip), str(tmp_path / "other.pth"))
