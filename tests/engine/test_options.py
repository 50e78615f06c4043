"""No setting is passed over in silence."""

import copy

import pytest
from mmengine import Config

from mmreswvl.cli import main
from mmreswvl.engine.configs import load_config, shipped_configs
from mmreswvl.engine.plan import plan
from mmreswvl.errors import InputError
from tests.runs import CONFIG, run_stock_script

HEAD = 'custom_imports = dict(imports=["mmreswvl"])\nrunner_type = "TwoStageRunner"\n'
OWN = HEAD + 'recipe = "reswvl_o_cholec80"\n'
SLIPS = {
    "max_epochs=1": "did you mean train_cfg.max_epochs, or stage1.train_cfg.max_epochs?",
    "split.test=[5]": "did you mean splits.test?",
    "splits.tset=[5]": "did you mean splits.test?",
    "stage1.chekpoint=x.pth": "did you mean stage1.checkpoint?",
    "stage1.lr=1": "did you mean stage1.optim_wrapper.optimizer.lr?",
    "stage1.cache_dir=x": "say cache_dir",
    "cuda_graphs=True": "did you mean stage1.cuda_graphs?",
    "stage1.cuda_graphs=yes": "must be True or False",
    "recipe=conventional": "conventional_cholec80",
    "cachedir=encrypted": "did you mean cache_dir?",
    "vis_backends.0.type=TensorboardVisBackend": "did you mean visualizer.vis_backends.0.type?",
    "train_cfg.max_epoch=1": "did you mean train_cfg.max_epochs?",
    "train_cfg.max_epochs=two": "must be a whole number above 0",
    "train_cfg.max_epochs=1.5": "must be a whole number above 0",
    "train_cfg=3": "must be a dict",
    "train_dataloader.batchsize=2": "did you mean train_dataloader.batch_size?",
    "train_dataloader.dataset.data_root=x": "is not a setting",
    "stage1.train_dataloader.batch_size=0": "must be a whole number above 0",
    "stage1.train_dataloader.dataset.pipeline.1.degree=5": "pipeline.1.degrees?",
    "optim_wrapper.lr=1": "is not a setting",
    "optim_wrapper.optimizer.lr=fast": "must be a number",
    "optim_wrapper.optimizer.type=AdamX": "there is no 'AdamX'; did you mean Adam",
    "model.cls_head=LSTMHead": "set model.cls_head.type",
    "model.cls_head.type=LSTM": "there is no 'LSTM'",
    "model.cls_head.chanels=8": "did you mean model.cls_head.channels?",
    "model.cls_head.num_classes=5": "the dataset has 7 phases",
    "model.cls_head.elapsed_time=no": "must be True or False",
    "model.backbone.pretraned=x": "did you mean model.backbone.pretrained?",
    "default_hooks.loger.interval=1": "names no type",
    "dataset.phases=[a,b]": "has its own phases",
    "sample_rate=100": "sample_rate",
    "folds=1": "2 or more",
    "overwrite=maybe": "must be True or False",
    "splits.train=[1,2": "brackets",
    "data_root": "KEY=VALUE",
}


@pytest.mark.parametrize("option", SLIPS)
def test_a_slip_is_one_line_before_anything_is_written(project, capsys, option):
    assert project.train(option) == 1
    error = capsys.readouterr().err
    assert SLIPS[option] in error and error.count("\n") == 1
    assert not list(project.folder.iterdir())


@pytest.mark.parametrize("option", ["cachedir=encrypted", "recipe=conventional", "max_epochs=1"])
def test_mmaction2s_script_is_held_to_the_same(project, option):
    with pytest.raises(InputError) as refusal:
        run_stock_script("train", CONFIG, *project.arguments(option))
    assert SLIPS[option] in str(refusal.value)


def test_a_file_may_have_variables_but_no_misspelt_setting(project, capsys):
    path = project.folder / "own.py"
    path.write_text(OWN + "max_epochs = 7\ntrain_cfg = dict(max_epochs=max_epochs)\nnote = 'x'\n")
    assert plan(load_config(path)).stage2.train_cfg.max_epochs == 7
    assert project.train("max_epochs=1", config=str(path)) == 1  # It is too late to have an effect.
    for line in ("cachedir = 'encrypted'", "max_epochs = 7"):
        path.write_text(OWN + line)
        assert project.train(config=str(path)) == 1
    assert capsys.readouterr().err.count("did you mean") == 3


def test_a_config_with_a_recipe_takes_another(tmp_path):
    (path := tmp_path / "own.py").write_text(OWN)
    other = plan(load_config(path, {"recipe": "conventional_cholec80"}))
    assert other.encoder["backbone"]["type"] == "timm.resnet50.tv_in1k"


def test_cfg_options_may_be_given_twice(project, capsys):
    assert main(["prepare", CONFIG, *project.arguments(), "--cfg-options", "splits.test=5"]) == 0
    assert "of 1 videos\nThe frames" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", [name for name, path in shipped_configs().items() if path.parent.name != "recipes"]
)
def test_planning_a_shipped_config_leaves_it_as_it_is(name):
    cfg = Config.fromfile(shipped_configs()[name])
    before = copy.deepcopy(cfg.to_dict())
    planned = plan(cfg)
    assert cfg.to_dict() == before
    assert (planned.stage2 or planned.stage1).model.cls_head.num_classes == len(planned.phases)


def test_dinov2_takes_tokens_on_a_cpu_and_augments_on_a_gpu(tmp_path):
    def steps(device, **options):
        planned = plan(load_config("dinov2_cholec80", options), device)
        return {step["type"]: step for step in planned.stage1.train_dataloader.dataset.pipeline}

    assert list(steps("cpu")) == ["LoadTokens"]
    assert steps("cuda")["RandomAffineCrop"]["flip_ratio"] == 0.5
    assert steps("cuda", flip_is_harmless=False)["RandomAffineCrop"]["flip_ratio"] == 0
    with pytest.raises(InputError, match=r"token_cache\.when=never"):
        steps("cpu", **{"stage1.train_dataloader.dataset.pipeline.1.degrees": 5})
