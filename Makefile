PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: install demo test lint bench schemas docs

install: .venv/with-tools

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/with-manilock: pyproject.toml | .venv/pyvenv.cfg
	$(PIP) --editable .
	touch $@

.venv/with-tools: pyproject.toml | .venv/pyvenv.cfg
	$(PIP) --editable ".[dev]"
	touch .venv/with-manilock $@

# Lhotse needs PyTorch, which the other tests must do without.
build/lhotse/installed:
	$(PYTHON) -m venv build/lhotse
	build/lhotse/bin/python -m pip install --quiet torch==2.13.0
	build/lhotse/bin/python -m pip install --quiet lhotse==1.33.0 urllib3
	touch $@

# torchaudio borrows that PyTorch. Its compiled parts need CUDA, and its resampler does not use them.
build/torchaudio/installed: build/lhotse/installed
	$(PYTHON) -m venv build/torchaudio
	build/torchaudio/bin/python -m pip install --quiet --no-deps torchaudio==2.11.1
	cd build/torchaudio/lib/python*/site-packages && rm -f torchaudio/lib/*.so && \
		echo "$(CURDIR)"/build/lhotse/lib/python*/site-packages > torch.pth
	touch $@

demo: .venv/with-manilock
	$(BIN)/manilock demo build/demo

test: install
	$(BIN)/pytest --numprocesses auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python benchmarks/run.py $(CORPUS) $(PARTS)

schemas: install
	$(BIN)/python tools/write_schemas.py schemas

docs: install
	$(BIN)/python tools/write_command_reference.py docs/commands.md
	$(BIN)/python tools/write_examples.py README.md docs/*.md
