.PHONY: demo test test-postgres lint check-deploy package faults bench bench-soak bench-waiting bench-call bench-guard bench-workpath bench-console train fuzz local-model setup clients

export PATH := $(PATH):$(HOME)/.cargo/bin
LINTERS := target/linters
LEARNER := target/learner
CLIENTS := target/clients
PEERS := target/peers
LOAD := cargo bench --locked --workspace --bench load --

demo: setup
	cargo run --locked -- demo

test: setup clients
	cargo test --locked --workspace

# The gateway's tests again, on PostgreSQL and an S3-compatible server.
test-postgres: setup clients
	scripts/with-services.sh cargo test --locked --workspace --test gateway

lint: setup $(LINTERS)/bin/mypy
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	scripts/check-dependencies.sh
	$(LINTERS)/bin/ruff check --no-cache .
	$(LINTERS)/bin/ruff format --no-cache --check .
	$(LINTERS)/bin/mypy --strict --cache-dir target/mypy crates examples fuzz

check-deploy: setup
	scripts/check-deploy.sh

package: setup
	cargo build --locked --release
	scripts/package.sh target/release/skillkeep target/packages

faults: setup
	scripts/faults.sh

bench: setup $(PEERS)/bin/litellm
	@scripts/setup.sh load
	$(LOAD) peers $(abspath $(PEERS))/bin

bench-soak: setup
	@scripts/setup.sh load
	$(LOAD) soak

bench-waiting: setup
	ulimit -n 8192 && $(LOAD) waiting

bench-call: setup
	cargo bench --locked --workspace --bench overhead

# DATA is a folder of labelled requests and honest replies: see docs/benchmarks.md.
bench-guard: setup
	cargo run --locked --release --package skillkeep-guard --example train -- held-out $(abspath $(DATA))
	cargo bench --locked --package skillkeep-guard --bench guard -- $(abspath $(DATA))

bench-workpath: setup $(LEARNER)/bin/f2py
	cargo bench --locked --package skillkeep-guard --bench probes
	cargo bench --locked --workspace --bench workpath -- $(abspath $(LEARNER))/bin/python

bench-console: setup
	cargo bench --locked --workspace --bench console

train: setup
	cargo run --locked --release --package skillkeep-guard --example train -- weights $(abspath $(DATA))

# Needs `cargo install --locked cargo-fuzz`.
fuzz:
	python3 fuzz/seed.py
	for target in decoders package; do cargo fuzz run --sanitizer none --codegen-units 16 $$target -- -max_total_time=600 -timeout=20 -max_len=16384 || exit; done

local-model:
	examples/local-model/start.sh

setup:
	@scripts/setup.sh

# The real SDKs, the browser and schemathesis, which tests drive the gateway with.
clients: $(CLIENTS)/requirements.txt
	@scripts/setup.sh browser

$(CLIENTS)/requirements.txt: tests/clients/requirements.txt
	python3 -m venv $(CLIENTS)
	$(CLIENTS)/bin/pip install --quiet --requirement $<
	cp $< $@

$(LINTERS)/bin/mypy:
	python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet mypy==2.5.0 ruff==0.17.8

$(PEERS)/bin/litellm:
	python3 -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet tensorzero==2026.6.0 'litellm[proxy]==1.108.22'

$(LEARNER)/bin/f2py:
	python3 -m venv $(LEARNER)
	$(LEARNER)/bin/pip install --quiet scikit-learn==1.6.1
