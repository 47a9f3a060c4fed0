.PHONY: demo test lint bench local-model setup

export PATH := $(PATH):$(HOME)/.cargo/bin
LINTERS := target/linters

demo: setup
	cargo run --locked -- demo

test: setup
	cargo test --locked --workspace

lint: setup $(LINTERS)/bin/mypy
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	$(LINTERS)/bin/ruff check --no-cache .
	$(LINTERS)/bin/ruff format --no-cache --check .
	$(LINTERS)/bin/mypy --strict --cache-dir target/mypy crates examples

bench: setup
	cargo bench --locked --package skillkeep --bench overhead

local-model:
	examples/local-model/start.sh

setup:
	@scripts/setup.sh

$(LINTERS)/bin/mypy:
	python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet mypy==2.5.0 ruff==0.17.8
