PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: install demo test test-lowest lint bench schemas docs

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

CORE_TESTS := $(addprefix tests/, audio/test_flac_range.py commands/test_load.py \
	commands/diff/test_diff.py commands/score/test_score_files.py containers/test_archives.py \
	project/test_format_1.py sources/test_downloads.py sources/test_hub.py tables \
	transforms/test_transform_programs.py)

# Each dependency at its lower bound. transformers 4 must then install without moving any.
test-lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct --editable .
	$(BIN)/uv pip freeze --quiet --python build/lowest --exclude-editable > build/lowest/held.txt
	$(BIN)/uv pip install --quiet --python build/lowest --constraint build/lowest/held.txt \
		"transformers>=4.40,<5" hypothesis jsonschema pytest pytest-xdist
	build/lowest/bin/pytest --numprocesses auto -k "not matches_its_loader" $(CORE_TESTS)
	PYTHONWARNINGS=error::FutureWarning build/lowest/bin/manilock demo build/lowest/demo >/dev/null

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
