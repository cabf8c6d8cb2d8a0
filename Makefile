# The Python to run on: a version, or the path of an interpreter. uv finds it on this machine, or else downloads it.
PYTHON ?= $(shell cat .python-version)
UV := $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
INSTALLED := .venv/.installed
WEAVE_SERVER := .venv/weave-server/.installed
NO_UV := Could not install uv, which sets up Python for evalfw: install it (https://docs.astral.sh/uv/) and run make again.
NO_PYTHON := Could not find or download Python $(PYTHON): install it, or name its interpreter with make PYTHON=PATH.
PIN := $(UV) pip compile --quiet --universal --upgrade --no-header --no-annotate

.PHONY: run test install lint bench constraints

run: $(INSTALLED)
	$(BIN)/python -m evalfw $(ARGS)

test: $(INSTALLED) $(WEAVE_SERVER)
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

install: $(INSTALLED)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) $(WEAVE_SERVER)
	$(BIN)/python -m compileall -q .venv/lib evalfw plugins
	PATH="$(dir $(abspath $(UV))):$$PATH" $(BIN)/python benchmarks/publish.py $(ARGS)

constraints: | $(UV)
	$(PIN) --extra dev pyproject.toml --output-file constraints.txt
	echo 'weave[trace-server]==0.53.12' | $(PIN) - --output-file tests/servers/weave-requirements.txt

$(INSTALLED): pyproject.toml constraints.txt .python-version | $(UV)
	@$(UV) venv --quiet --clear --python '$(PYTHON)' .venv || { echo '$(NO_PYTHON)' >&2; exit 1; }
	@echo "Installing the dependencies."
	@$(UV) pip install --quiet --python .venv --constraints constraints.txt --editable '.[dev]'
	@touch $@

# The last release of Weave that holds its server, which the tests of the Weave plugin run against.
$(WEAVE_SERVER): tests/servers/weave-requirements.txt $(INSTALLED)
	@$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	@$(UV) pip install --quiet --python $(@D) --requirements $<
	@touch $@

# Any Python can install uv. It starts outside this folder, where pyenv would insist on the one in .python-version.
.uv/bin/uv:
	@(cd / && python3 -m venv '$(CURDIR)/.uv') && .uv/bin/python -m pip install --quiet uv || { echo '$(NO_UV)' >&2; exit 1; }
