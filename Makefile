# Everything that is built or installed goes under QC_CACHE, outside the checkout.
export QC_CACHE ?= $(HOME)/.cache/querycluster
export CARGO_TARGET_DIR ?= $(QC_CACHE)/target
export PYTHONDONTWRITEBYTECODE := 1
PYTHON := cd e2e && $(QC_CACHE)/venv/bin/python
# The build that `make demo` and `make e2e` run: debug or release.
export QC_PROFILE ?= debug
BUILD = $(if $(filter release,$(QC_PROFILE)),$(RELEASE_CPU) cargo build --release,cargo build) --locked
# As the image is built.
RELEASE_CPU := CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS='-C target-cpu=x86-64-v3'
PROGRAMS = $(CARGO_TARGET_DIR)/$(QC_PROFILE)
CONSOLE := worker-image/server/console
# From e2e/, whose settings it is checked with.
DBT_ADAPTER := ../dbt-querycluster
NODE_MODULES := $(QC_CACHE)/node/node_modules

.NOTPARALLEL:
.PHONY: test lint unit e2e demo bench differential build no-network crds reference dist install-check tools-check tools

test: lint unit e2e

lint: tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked -p querycluster --no-default-features -- -D warnings
	$(PYTHON) -m ruff format --no-cache --config pyproject.toml --check . $(DBT_ADAPTER)
	$(PYTHON) -m ruff check --no-cache --config pyproject.toml . $(DBT_ADAPTER)
	$(PYTHON) -m mypy --cache-dir $(QC_CACHE)/mypy
	$(PYTHON) -m mypy --cache-dir $(QC_CACHE)/mypy $(DBT_ADAPTER)/dbt/adapters/querycluster
	$(PYTHON) -m layers
	cd $(CONSOLE) && NODE_PATH=$(NODE_MODULES) $(NODE_MODULES)/.bin/eslint --max-warnings 0 .
	@# TypeScript looks for packages only above the files.
	rm -rf $(QC_CACHE)/node/console && cp -R $(CONSOLE) $(QC_CACHE)/node/ && $(NODE_MODULES)/.bin/tsc -p $(QC_CACHE)/node/console
	NODE_PATH=$(NODE_MODULES) $(NODE_MODULES)/.bin/eslint --max-warnings 0 --config e2e/eslint.config.cjs e2e
	$(QC_CACHE)/venv/bin/shellcheck .ci/run e2e/install-tools
	$(QC_CACHE)/tools/bin/actionlint -shellcheck $(QC_CACHE)/venv/bin/shellcheck .github/workflows/*

unit:
	cargo test --locked --workspace

# For example: make e2e ARGS='tests/local -k copy'
e2e: tools no-network build
ifdef ARGS
	$(PYTHON) -m harness.node -m pytest $(ARGS)
else
	$(PYTHON) -m harness.node -m pytest tests/local --numprocesses=2 --dist=loadfile
	$(PYTHON) -m harness.node -m pytest tests/kubernetes
endif

demo: tools build
	$(PYTHON) -m demo

bench: QC_PROFILE = release
bench: tools build
	$(PYTHON) -m bench $(ARGS)

differential: QC_PROFILE = release
differential: tools build
	$(PYTHON) -m differential $(ARGS)

# Always the whole workspace: a part of it has other features, and would rebuild DataFusion.
build:
	$(BUILD) --workspace

# It takes the full program's name, which `build` then takes back.
no-network:
	$(BUILD) -p querycluster --no-default-features
	ln -f $(PROGRAMS)/querycluster $(PROGRAMS)/querycluster-no-network

crds: build
	$(PROGRAMS)/querycluster-crds crds charts/querycluster-operator/crds

reference: tools crds
	$(PYTHON) -m reference
	$(PYTHON) -m functions

# For example: make dist REGISTRY=ghcr.io/acme
dist: QC_PROFILE = release
dist: tools build
	$(PYTHON) -m dist

# For example: make install-check ARGS='wheel chart'
install-check: tools build
	$(PYTHON) -m dist
	$(PYTHON) -m install_check $(ARGS)

# dbt and Superset, which the first run installs. For example: make tools-check ARGS='-k dbt'
tools-check: tools build
	$(PYTHON) -m pytest --timeout=1200 tests/tools $(ARGS)

tools:
	e2e/install-tools
