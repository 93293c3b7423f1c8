.PHONY: bench bench-long check-platforms demo layout npm test test-build test-node test-rust lint-scripts recordings setup setup-tests

# The audit exits 1 on the shop's planted faults, and that is the expected result.
demo: setup
	cargo build --locked --release
	WMCP_OFFLINE=1 target/release/wmcp audit demo:shop; test $$? -eq 1

# More tests run at once than there are processors, since many of them wait for a page.
TEST_JOBS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 2)))
CARGO_TEST = cargo test --locked --workspace --all-targets

test: setup-tests node_modules test-build
	$(MAKE) --no-print-directory --keep-going --jobs 2 test-rust test-node

test-rust:
	WMCP_OFFLINE=1 $(CARGO_TEST) --no-fail-fast -- --test-threads $(TEST_JOBS)

# Its output comes in one piece, so that it does not mix with Rust's.
test-node:
	output=$$(npm test 2>&1); status=$$?; printf '%s\n' "$$output"; exit $$status

test-build: setup
	$(CARGO_TEST) --no-run

CHROME ?= $(shell command -v chromium google-chrome | head -n 1)

# Replaces the tapes that wmcp-judge is tested on, with new ones from the full browser, and their snapshots.
recordings: setup
	WMCP_CHROME=$(CHROME) cargo test --locked --workspace --test cli record:: -- --ignored
	WMCP_UPDATE_SNAPSHOTS=1 cargo test --locked --workspace --test judge

# DEVTOOLS_MCP and AGENT_BROWSER name the programs of the peers to compare with, and RELEASED_WMCP an earlier wmcp.
# AUDIT_URL names one more page to time the audit on.
bench: setup
	cargo build --locked --release
	node bench/audit.mjs target/release/wmcp $(CHROME)
	node bench/relay.mjs target/release/wmcp $(CHROME)
	node bench/job.mjs target/release/wmcp $(CHROME)
	node bench/registry.mjs target/release/wmcp
	node bench/memory.mjs target/release/wmcp $(CHROME)

bench-long: bench
	node bench/audit.mjs target/release/wmcp $(CHROME) --scale
	WMCP_CHROME=$(CHROME) node bench/improve.mjs target/release/wmcp
	node bench/soak.mjs target/release/wmcp $(CHROME)
	node bench/faults.mjs target/release/wmcp $(CHROME)

# Writes the linker script again from what a relay runs now. It needs valgrind.
layout: setup
	cargo rustc --locked --release --package wmcp --bin wmcp -- -C strip=none
	node bench/layout.mjs target/release/wmcp $(CHROME) > target/layout.ld
	mv target/layout.ld crates/wmcp/layout.ld

# Writes the tarballs of wmcp-cli, of this platform's binary and of wmcp-kit into target/npm/.
npm: setup node_modules
	cargo build --locked --release --package wmcp
	rm -rf target/npm
	node scripts/pack-npm.mjs "$${CARGO_TARGET_DIR:-target}/release/wmcp"

check-platforms: setup
	scripts/check-platforms.sh

lint-scripts: node_modules
	scripts/setup.sh lint
	npm run --silent lint
	shellcheck scripts/*.sh .ci/run

setup:
	scripts/setup.sh

setup-tests:
	scripts/setup.sh test

node_modules: package-lock.json
	scripts/setup.sh node
	npm ci --silent --no-audit --no-fund
	touch node_modules
