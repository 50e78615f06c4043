PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint test-gpu test-install benchmark

demo: $(INSTALLED)
	$(BIN)/mmreswvl demo --recipe dinov2 --work-dir work_dirs/demo_dinov2
	$(BIN)/mmreswvl demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

test-gpu: $(INSTALLED)
	MMRESWVL_GPU=1 $(BIN)/python -m pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Slow: each check installs everything into a new environment.
test-install: $(INSTALLED)
	$(BIN)/python -m pytest -m install -v

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks

$(INSTALLED): pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e ".[dev]"
	@# MMAction2 brings the desktop build of OpenCV, which does not load without libGL.
	$(BIN)/python -c "import cv2" 2>/dev/null || \
		$(BIN)/python -m pip install --force-reinstall --no-deps opencv-contrib-python-headless
	touch $@
