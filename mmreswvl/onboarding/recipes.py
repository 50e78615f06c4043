"""The shipped recipes that `init` offers."""

DEFAULT = "dinov2"
RECIPES = {
    DEFAULT: "DINOv2 with its last blocks tuned, which suits few cases and needs no GPU",
    "reswvl_o": "the paper's method, for phases that run in order; it wants a GPU",
    "reswvl_i": "the paper's method, for phases that recur; it wants a GPU",
    "clip_frozen": "CLIP as it is, and only a temporal model",
}
STAGE1_EPOCHS = {DEFAULT: 3, "reswvl_o": 50, "reswvl_i": 50}
