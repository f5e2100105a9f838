PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test test-clusters lint bench bench-workflows bench-cluster lock

run: install
	@exec $(BIN)/jobferry serve $(ARGS)

install: .venv/has-run

test: .venv/has-test
	$(BIN)/pytest $(ARGS)

# As root: it installs and starts Grid Engine and HTCondor.
test-clusters: .venv/has-test
	TEST_PLACES="gridengine htcondor" $(BIN)/pytest --timeout 900 tests/providers/test_conformance.py \
		tests/clusters/test_every_cluster.py tests/clusters/test_holds.py $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && export JOBFERRY_DATA="$$scratch" && \
		$(BIN)/mypy && $(BIN)/python manage.py check && \
		$(BIN)/python manage.py makemigrations --check --dry-run

bench: .venv/has-test
	$(BIN)/pip install --quiet hyperqueue==0.27.0
	$(BIN)/python -m benchmarks $(ARGS)

bench-workflows: .venv/has-test
	$(BIN)/python -m benchmarks.workflows $(ARGS)

# As root: it starts Slurm and sshd on loopback.
bench-cluster: .venv/has-test
	$(BIN)/python -m benchmarks.cluster $(ARGS)

# Needs uv. It keeps the pins that still fit; ARGS=--upgrade renews them.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("jobferry needs Python 3.11 or newer. Name one: make PYTHON=python3.11 run")'
	$(PYTHON) -m venv .venv

.venv/has-run: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo]'
	@touch $@

.venv/has-test .venv/has-lint: .venv/has-%: .venv/has-run
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
