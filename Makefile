BIN := .venv/bin
# The suites start the command hundreds of times, and each would compile it anew.
unexport PYTHONDONTWRITEBYTECODE
SUITES := suite-firecracker suite-e2e suite-applications suite-routines suite-others suite-console \
	suite-fleet suite-integration suite-guest suite-unit
GUEST_TESTS := tests/integration/guest tests/integration/sandbox

.PHONY: help install demo test image applications $(SUITES) test-install test-live bench quick lint format constraints dev

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

install: ## Set up this machine, and leave the command at .venv/bin/deskfleet
	@scripts/bootstrap run

demo: install ## Run a small batch against a bundled app; no API key is needed
	@scripts/bootstrap firecracker
	@$(BIN)/deskfleet demo

test: dev ## Everything: lint, types, and all suites on real parts
	$(MAKE) --jobs 2 --no-print-directory applications lint image
	$(MAKE) --jobs 3 --keep-going --output-sync=target --no-print-directory $(SUITES)
	@$(BIN)/python -m tests.firecracker.binaries

image: dev
	$(BIN)/deskfleet image build

applications: dev
	$(BIN)/python -m tests.applications.install

# Those that are longest or wait most go first. All wait a little, so it takes three to fill two cores.
suite-firecracker:
	$(BIN)/pytest tests/firecracker

suite-e2e:
	$(BIN)/pytest tests/e2e

# The short suites go last, so that neither core is idle at the end.
suite-guest:
	$(BIN)/pytest $(GUEST_TESTS)

suite-integration:
	$(BIN)/pytest tests/integration $(addprefix --ignore ,$(GUEST_TESTS))

suite-fleet:
	$(BIN)/pytest tests/fleet

suite-applications:
	$(BIN)/pytest tests/applications

suite-routines:
	$(BIN)/pytest tests/routines

suite-console:
	$(BIN)/pytest tests/console

suite-unit:
	$(BIN)/pytest tests/unit

suite-others:
	$(BIN)/pytest $(addprefix --ignore tests/,firecracker e2e fleet applications routines integration console unit)

test-install: dev ## The demo from a wheel and from a git URL; WHEEL_PYTHON and GIT_PYTHON pick Pythons
	$(BIN)/pytest tests/installs.py

test-live: dev ## One cheap task for each vendor whose key is set; it costs a few cents
	$(BIN)/python -m tests.live

bench: dev ## The benchmarks, as a table and in build/bench.json; ARGS='--quick kill' picks some
	@mkdir -p build
	$(BIN)/python -m tests.benchmarks --json build/bench.json $(ARGS)

quick: lint ## Lint, types and the tests that boot nothing
	$(BIN)/pytest tests/unit

lint: dev ## ruff, strict mypy and the import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev ## Reformat the code, and regenerate the manual's tables
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/python -m tests.support.reference_tables

constraints: ## Pin the versions that .venv holds now
	$(BIN)/pip freeze --exclude-editable > constraints.txt

dev:
	@scripts/bootstrap test
