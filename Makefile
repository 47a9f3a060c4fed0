.PHONY: demo test lint bench bench-guard bench-workpath bench-console train fuzz local-model setup clients

export PATH := $(PATH):$(HOME)/.cargo/bin
LINTERS := target/linters
LEARNER := target/learner
CLIENTS := target/clients

demo: setup
	cargo run --locked -- demo

test: setup clients
	cargo test --locked --workspace

lint: setup $(LINTERS)/bin/mypy
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	$(LINTERS)/bin/ruff check --no-cache .
	$(LINTERS)/bin/ruff format --no-cache --check .
	$(LINTERS)/bin/mypy --strict --cache-dir target/mypy crates examples fuzz

bench: setup
	cargo bench --locked --package skillkeep --bench overhead

# DATA is a folder of labelled requests and honest replies: see docs/benchmarks.md.
bench-guard: setup
	cargo run --locked --release --package skillkeep-guard --example train -- held-out $(abspath $(DATA))
	cargo bench --locked --package skillkeep-guard --bench guard -- $(abspath $(DATA))

bench-workpath: setup $(LEARNER)/bin/f2py
	cargo bench --locked --package skillkeep-guard --bench probes
	cargo bench --locked --package skillkeep --bench workpath -- $(abspath $(LEARNER))/bin/python

bench-console: setup
	cargo bench --locked --package skillkeep --bench console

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

$(LEARNER)/bin/f2py:
	python3 -m venv $(LEARNER)
	$(LEARNER)/bin/pip install --quiet scikit-learn==1.6.1
