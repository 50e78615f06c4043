"""Importing this module loads MMAction2, or says how to mend an environment in which it cannot."""

from mmreswvl.errors import InputError

try:
    import cv2  # noqa: F401
except ImportError as error:
    raise InputError(
        f"OpenCV does not load ({error}). On a machine without libGL, use its headless build:\n"
        "  pip install --force-reinstall --no-deps opencv-contrib-python-headless"
    ) from None

try:
    import mmaction  # noqa: F401
except AssertionError as error:  # This is how MMAction2 checks versions.
    raise InputError(
        f"MMAction2 refuses this environment: {error} To mend it:\n"
        "  pip uninstall -y mmcv mmcv-lite\n"
        '  pip install "mmcv-lite>=2.0.1,<2.2" "mmengine>=0.10.7,<1"'
    ) from None
