import numpy as np
import pytest
from mmaction.registry import DATASETS, TRANSFORMS

from mmreswvl.errors import InputError
from tests.runs import frame_phases, write_dataset
from tests.video.clips import number_in

LAYOUTS = {
    "cholec80": ("Cholec80Dataset", 7),
    "autolaparo": ("AutoLaparoDataset", 7),
    "m2cai16": ("M2CAI16Dataset", 8),
}
DECODE = {"type": "RawFrameDecode"}


def build(kind, root, tmp_path, **settings):
    places = {"data_root": str(root), "cache_dir": str(tmp_path / "cache")}
    splits = {"train": [2, 1], "val": [], "test": []}
    return DATASETS.build({"type": kind, "splits": splits, **places, **settings})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_second_has_its_frame_and_its_label(tmp_path, layout):
    kind, num_phases = LAYOUTS[layout]
    root = write_dataset(tmp_path / "data", layout, [1, 2])
    truths = [frame_phases(number, num_phases)[::25] for number in (2, 1)]

    frames = build(kind, root, tmp_path, pipeline=[DECODE])
    found = [(number_in(item["imgs"][0]), item["label"]) for item in frames]
    assert found == [(25 * second, label) for own in truths for second, label in enumerate(own)]
    videos = build(kind, root, tmp_path, unit="video")
    assert [item["label"].tolist() for item in videos] == [own.tolist() for own in truths]


@pytest.mark.parametrize("test_mode", [False, True])
def test_a_stock_sampler_gets_no_other_frame_than_the_labelled_one(cholec80, tmp_path, test_mode):
    sampler = {"type": "SampleFrames", "clip_len": 2, "num_clips": 3, "test_mode": test_mode}
    for item in build("Cholec80Dataset", cholec80, tmp_path, pipeline=[sampler, DECODE]):
        assert [number_in(image) for image in item["imgs"]] == [25 * item["timestamp"]] * 6


def test_no_cache_goes_into_data_root(cholec80):
    with pytest.raises(InputError, match="never written to"):
        build("Cholec80Dataset", cholec80, cholec80)


def warped_spots(count, **settings):
    """Where a spot 40 pixels right of the centre lands, relative to the crop's centre."""
    np.random.seed(0)
    image = np.zeros((256, 256, 3), np.uint8)
    image[124:132, 164:172] = 255
    transform = TRANSFORMS.build({"type": "RandomAffineCrop", **settings})
    places, spots = np.arange(224) - 111.5, []
    for _ in range(count):
        crop = transform({"imgs": [image]})["imgs"][0][..., 0].astype(float)
        spots.append(complex(crop.sum(0) @ places, crop.sum(1) @ places) / crop.sum())
    return np.array(spots)


def test_augmentation_covers_the_stated_ranges_and_no_more():
    still = {"flip_ratio": 0, "shift": 0, "scale": (1, 1), "degrees": 0}

    def spots(varied):
        return warped_spots(200, **{key: value for key, value in still.items() if key != varied})

    def extremes(values):
        return values.min(), values.max()

    assert warped_spots(1, **still) == pytest.approx([40])
    assert set(spots("flip_ratio").round(3)) == {-40, 40}
    assert extremes(spots("shift").imag) == pytest.approx((-25.6, 25.6), abs=1)
    assert extremes(spots("scale").real) == pytest.approx((36, 48), abs=0.5)
    assert extremes(np.angle(spots("degrees"), deg=True)) == pytest.approx((-15, 15), abs=0.5)


def test_time_stretch_keeps_order_and_each_seconds_label():
    np.random.seed(0)
    stretch, lengths = TRANSFORMS.build({"type": "RandomTimeStretch"}), []
    for _ in range(200):
        item = stretch({"video": np.arange(100)[:, None], "label": np.arange(100) // 10})
        seconds = item["video"][:, 0]
        assert (item["label"] == seconds // 10).all() and set(np.diff(seconds)) <= {0, 1, 2}
        assert seconds[0] <= 1 and seconds[-1] >= 98
        lengths.append(len(seconds))
    assert 50 <= min(lengths) < 55 and 180 < max(lengths) <= 200
