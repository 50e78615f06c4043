"""One contract for every temporal head."""

import pytest
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch.nn import functional as F

HEADS = {
    "tcn": {"type": "CausalTCNHead", "num_layers": 4},
    "two-stage tcn": {"type": "CausalTCNHead", "num_layers": 3, "num_stages": 2},
    "tcn with time": {"type": "CausalTCNHead", "elapsed_time": True, "smoothing": 0.15},
    "lstm": {"type": "LSTMHead"},
    "transformer": {"type": "CausalTransformerHead", "num_layers": 3, "window": 8},
}


def build(**settings):
    torch.manual_seed(0)
    loss = {"type": "MedianFrequencyLoss", "class_counts": [1, 2, 3, 4, 5]}
    head = {"num_classes": 5, "in_channels": 12, "channels": 16, "loss_cls": loss, **settings}
    model = MODELS.build({"type": "TemporalPhaseRecognizer", "cls_head": head}).eval()
    for weight in model.parameters():
        if not weight.any():
            weight.data.normal_()
    return model


@pytest.fixture(params=HEADS)
def model(request):
    return build(**HEADS[request.param])


def samples(*labels):
    return [ActionDataSample().set_gt_label(own) for own in labels]


@torch.no_grad()
def test_no_later_second_changes_an_earlier_output(model):
    video = torch.randn(90, 12)
    for cut in (1, 7, 8, 9, 50, 89):
        changed = torch.cat([video[:cut], 100 * torch.randn(90 - cut, 12)])
        before, after = model([video])[0], model([changed])[0]
        assert torch.equal(before[:cut], after[:cut])
        assert not torch.allclose(before[cut], after[cut])


@torch.no_grad()
def test_padding_changes_neither_outputs_nor_loss(model):
    videos = [torch.randn(length, 12) for length in (1, 13, 60)]
    labels = [torch.randint(0, 5, (len(video),)) for video in videos]
    for video, sample in zip(videos, model(videos, mode="predict"), strict=True):
        torch.testing.assert_close(sample.pred_score, model([video])[0].softmax(-1))

    labels[2][:] = -1
    alone = model(videos[1:2], samples(labels[1]), "loss")
    torch.testing.assert_close(model(videos[1:], samples(*labels[1:]), "loss"), alone)


@torch.no_grad()
def test_steps_and_chunks_equal_the_whole_pass_with_a_state_of_fixed_size(model):
    head, videos = model.cls_head, torch.randn(2, 300, 12)
    head.fit_standardisation([3 * videos[0] + 1])
    whole = head(videos)
    state, shapes = head.init_state(2), [part.shape for part in head.init_state(2)]
    for second in range(300):
        logits, state = head.step(videos[:, second], state)
        torch.testing.assert_close(logits, whole[:, second], atol=1e-4, rtol=0)
        assert [part.shape for part in state] == shapes

    state, chunks = head.init_state(2), []
    for chunk in videos.split([3, 1, 8, 17, 271], 1):
        logits, state = head.extend(chunk, state)
        chunks.append(logits)
    torch.testing.assert_close(torch.cat(chunks, 1), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("amp", [False, True])
def test_every_weight_gets_a_finite_gradient(model, amp):
    with torch.autocast("cpu", torch.bfloat16, enabled=amp):
        losses = model.train()([torch.randn(43, 12)], samples(torch.arange(43) % 5), "loss")
    losses["loss_cls"].backward()
    assert all(w.grad.isfinite().all() and w.grad.any() for w in model.parameters())


def test_features_are_standardised_by_all_training_seconds_together(model):
    videos = [torch.randn(30, 12) + 2, 3 * torch.randn(70, 12)]
    model.cls_head.fit_standardisation(videos)
    torch.testing.assert_close(model.cls_head.feature_mean, torch.cat(videos).mean(0))
    torch.testing.assert_close(model.cls_head.feature_std, torch.cat(videos).std(0, correction=0))


def test_smoothing_is_the_capped_change_between_labelled_neighbours():
    model, video = build(type="CausalTCNHead", smoothing=0.15), 20 * torch.randn(5, 12)
    logs = model([video])[0].log_softmax(-1)
    changes = torch.stack([logs[1] - logs[0], logs[4] - logs[3]]).square()
    assert changes.max() > 16
    found = model([video], samples(torch.tensor([0, 1, -1, 2, 3])), "loss")["loss_smooth"]
    torch.testing.assert_close(found, 0.15 * changes.clamp(max=16).mean())


@pytest.mark.parametrize("elapsed_time", [False, True])
def test_only_elapsed_time_tells_equal_stretches_apart(elapsed_time):
    logits = build(**HEADS["tcn"], elapsed_time=elapsed_time)([torch.ones(200, 12)])[0]
    assert torch.allclose(logits[100], logits[199], atol=1e-5) != elapsed_time


def seconds_seen(model, length):
    video = torch.randn(length, 12, requires_grad=True)
    model([video])[0, -1].sum().backward()
    return int(video.grad.any(1).sum())


def test_the_papers_tcn_sees_511_seconds_and_the_transformer_all():
    assert seconds_seen(build(type="CausalTCNHead", channels=64), 700) == 511
    assert seconds_seen(build(type="CausalTransformerHead"), 2000) == 2000


@torch.no_grad()
def test_tcn_equals_its_formula():
    model, video = build(**HEADS["tcn"]), torch.randn(50, 12)
    stage = model.cls_head.stages[0]
    x = F.linear(video, stage.input.weight[..., 0], stage.input.bias)
    for index, layer in enumerate(stage.layers):
        earlier = [F.pad(x, (0, 0, back * 2**index, 0))[:50] for back in (2, 1, 0)]
        y = sum(earlier[tap] @ layer.dilated.weight[..., tap].T for tap in range(3))
        y = (y + layer.dilated.bias).relu()
        x = x + F.linear(y, layer.pointwise.weight[..., 0], layer.pointwise.bias)
    torch.testing.assert_close(model([video])[0], stage.output(x))


@torch.no_grad()
def test_band_attention_equals_full_attention_under_a_mask():
    attention, x = build(**HEADS["transformer"]).cls_head.attention, torch.randn(1, 37, 16)
    parts = (attention.query(x), *attention.key_value(x).chunk(2, -1))
    age = torch.arange(37)[:, None] - torch.arange(37)
    bias = attention.age_bias[:, age.clamp(0, 7)].masked_fill((age < 0) | (age > 7), -torch.inf)
    full = F.scaled_dot_product_attention(*(p.view(37, 8, 2).transpose(0, 1) for p in parts), bias)
    found, _ = attention(x, torch.zeros(1, 7, 32), torch.zeros(1, 1))
    torch.testing.assert_close(found[0], attention.output(full.transpose(0, 1).flatten(1)))


def test_what_training_keeps_grows_linearly_with_the_length(model):
    def kept(length):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            model([torch.randn(length, 12)])
        return sum(sizes)

    assert kept(4000) < 4.2 * kept(1000)


@torch.no_grad()
def test_tcn_dropout_drops_its_share_and_keeps_the_mean():
    layer = build(type="CausalTCNHead", dropout=0.25).cls_head.stages[0].layers[0]
    x, past = torch.zeros(1, 2000, 16), torch.zeros(1, 2, 16)
    ratios = layer.train()(x, past)[0] / layer.eval()(x, past)[0]
    assert float((ratios == 0).float().mean()) == pytest.approx(0.25, abs=0.01)
    assert float(ratios.mean()) == pytest.approx(1, abs=0.02)
