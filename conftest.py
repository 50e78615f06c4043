"""Which device the tests see. mmengine picks one when it is imported, so this must come first.

Most tests compare runs bit for bit or start them by forking, and a GPU allows neither. They are
kept from seeing one. `MMRESWVL_GPU=1 pytest` runs the GPU's own tests instead.
"""

import os

ON_GPU = os.environ.get("MMRESWVL_GPU") == "1"
if not ON_GPU:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection_modifyitems(config, items):
    if ON_GPU:
        config.hook.pytest_deselected(items=[item for item in items if not _is_for_gpu(item)])
        items[:] = filter(_is_for_gpu, items)


def _is_for_gpu(item):
    return item.path.name == "test_cuda.py"
