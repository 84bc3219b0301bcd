# Each target does its own set-up. `make test Z3=system` uses the system's libz3 instead.

Z3_VERSION := 5.5.0.0
Z3 ?= current
PYTHON ?= python3

# Outside the checkout, so that an installed binary outlives it. build.rs looks here too.
Z3_HOME := $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/tidegate/z3

ifeq ($(Z3),system)
export Z3_LIBRARY_PATH_OVERRIDE := $(shell pkg-config --variable=libdir z3)
else
export Z3_LIBRARY_PATH_OVERRIDE := $(Z3_HOME)/lib
endif

# The stock solver that the tests feed the output of `tidegate compile` to.
export Z3_BINARY := $(Z3_HOME)/bin/z3

# The Python tools and libraries that the lints and the tests use.
VENV := $(CURDIR)/target/venv

# Installs the locked npm packages of the folder $(1) in $(2), unless they are there.
npm_install = cmp -s $(1)/package-lock.json $(2)/installed.json || { \
  mkdir -p $(2) && cp $(1)/package*.json $(2) && cd $(2) && \
  npm ci --silent --no-audit --ignore-scripts && cp package-lock.json installed.json; \
}

.PHONY: demo test test-tools test-build test-rust dev-wheel test-system-z3 test-conformance test-mcp test-agents test-python test-typescript test-install wheel lint install agree analyse vendors endure fleet bench venv node-modules z3 bubblewrap strace curl git jq postgresql chromium-driver

demo: z3 bubblewrap
	@CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false LD_LIBRARY_PATH="$(Z3_LIBRARY_PATH_OVERRIDE)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	  cargo run --locked --package tidegate-demo

# The adapters' suites run beside the Rust tests, since each spends much of its time waiting.
test: $(if $(TESTS),test-rust,test-build)
	$(if $(TESTS),,$(MAKE) --jobs=2 --keep-going --output-sync --old-file=test-tools --old-file=dev-wheel \
	  test-rust test-mcp test-python test-typescript test-conformance test-agents)

test-tools: z3 venv node-modules bubblewrap strace curl git jq postgresql chromium-driver
	@$(call npm_install,tests/oidc,target/oidc)

test-build: test-tools
	cargo test --locked --no-run
	$(MAKE) dev-wheel

test-rust: test-tools
	@# A state folder that its group can write is refused, and the tests make theirs with this mask.
	umask 022 && MAKEFLAGS= cargo test --locked --no-fail-fast $(TESTS)

# Runs the solver's tests again on the system's Z3, with no second build: the loader is given that library under the
# name of the one that was linked. The tutorial, which is slow, is left out.
test-system-z3: export LD_LIBRARY_PATH := $(CURDIR)/target/system-z3
test-system-z3: z3
	mkdir -p target/system-z3
	ln -sf "$$(pkg-config --variable=libdir z3)/libz3.so" \
	  "target/system-z3/$$(objdump -p "$(Z3_HOME)/lib/libz3.so" | awk '$$1 == "SONAME" { print $$2 }')"
	umask 022 && cargo test --locked $(addprefix --test ,agreement analysis authoring cli corpus files gate) -- --skip tutorial::
	@# If the loader had ignored it, the tests would have passed on the wrong library.
	target/debug/tidegate --version | grep -F "Z3 $$(pkg-config --modversion z3 | cut -d. -f1-3)"

# Builds a debug wheel from what `cargo test` has built, and installs it.
dev-wheel: z3 venv
	rm -rf target/dev-wheel
	TIDEGATE_PROFILE=dev "$(VENV)/bin/pip" wheel --quiet --no-deps --no-build-isolation --wheel-dir target/dev-wheel .
	"$(VENV)/bin/pip" install --quiet --no-deps --force-reinstall target/dev-wheel/*.whl

test-python: dev-wheel bubblewrap
	"$(VENV)/bin/pytest" --quiet

# Runs one table of scenarios through every adapter, and opens the stores of earlier releases. It uses that wheel,
# and the programs that `cargo test` has built.
test-conformance: test-python test-typescript strace postgresql
	"$(VENV)/bin/pytest" --quiet tests/conformance tests/migration

# Installs that wheel, and the last commit from its git URL, where the checkout cannot be seen.
test-install: test-python
	python/tests/install.sh target/dev-wheel/*.whl

wheel: z3 venv
	"$(VENV)/bin/pip" wheel --verbose --no-deps --no-build-isolation --wheel-dir target/wheel .

# Drives the command that `cargo test` has built with the official MCP clients. Needs Node.js 20 and npm.
test-mcp: bubblewrap git venv
	@$(call npm_install,tests/mcp,target/node)
	@# The git server is started for each call, in a sandbox where it cannot keep its bytecode.
	@PYTHONDONTWRITEBYTECODE= "$(VENV)/bin/mcp-server-git" </dev/null
	"$(VENV)/bin/pytest" --quiet tests/mcp

# Runs Claude Code and Codex against a scripted model, in a network namespace that has only loopback.
test-agents: bubblewrap git venv
	@$(call npm_install,tests/agents,target/agents)
	umask 022 && bwrap --dev-bind / / --unshare-net --die-with-parent "$(VENV)/bin/pytest" --quiet tests/agents

# Type-checks and tests the npm package, with the command that `cargo test` has built.
test-typescript: node-modules
	cd typescript && npm run --silent build && umask 022 && PATH="$(CURDIR)/target/debug:$$PATH" npm test --silent

lint: z3 venv node-modules
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps
	$(MAKE) -C bench lint
	"$(VENV)/bin/ruff" check
	"$(VENV)/bin/ruff" format --check
	"$(VENV)/bin/mypy"
	cd typescript && npm run --silent lint

# The command names no folder of this machine. It finds Z3 in PREFIX/libexec/tidegate, or else in the system's folders.
PREFIX ?= $(or $(CARGO_INSTALL_ROOT),$(CARGO_HOME),$(HOME)/.cargo)
install: z3 bubblewrap
ifneq ($(Z3),system)
	install -d "$(PREFIX)/libexec/tidegate"
	install "$(Z3_HOME)"/lib/libz3.*.* "$(PREFIX)/libexec/tidegate"
endif
	TIDEGATE_RELOCATABLE=1 cargo install --locked --path . --root "$(PREFIX)" $(INSTALL_FLAGS)

# The long runs of the tests that compare the engines.
agree: z3
	AGREEMENT_PAIRS=10000 RECORDED_STRIDE=1 cargo test --locked --release --test agreement --test recorded -- --nocapture

# Compares the vendors' packs with their newest servers, and grades drafts of those servers' tools.
vendors: z3 bubblewrap venv
	cargo build --locked
	"$(VENV)/bin/python" tests/vendors/servers.py target/debug/tidegate target/vendors
	"$(VENV)/bin/python" tests/vendors/drafts.py target/debug/tidegate target/vendors

# The long runs of the tests that cut the runtime short.
endure: z3 bubblewrap strace
	SEARCH_EFFECTS=3 SHADOW_SEQUENCES=1000 CRASH_STRIDE=1 CRASH_KILLS=1000 cargo test --locked --release --lib --test crash -- --nocapture
	tests/removals.sh

# Two instances on PostgreSQL through kills and restarts.
fleet: z3 postgresql
	$(if $(TIDEGATE_BINARY),,cargo build --locked --release)
	TIDEGATE_BINARY="$(or $(TIDEGATE_BINARY),target/release/tidegate)" FLEET_TRANSACTIONS=$(or $(FLEET_TRANSACTIONS),10000) \
	  cargo test --locked --test store -- --nocapture on_postgres_nothing_is_lost

# The long runs of the tests of `prove`, `diff` and `lint`.
analyse: z3
	ANALYSIS_STRIDE=1 ANALYSIS_POLICIES=300 ANALYSIS_CALLS=3 cargo test --locked --release --test analysis -- --nocapture
	ANALYSIS_PAIRS=1000 cargo test --locked --release --test agreement proofs -- --nocapture

# Measures Tidegate beside its peers, and writes the results into bench/README.md.
bench: z3 bubblewrap git postgresql
	$(MAKE) -C bench run

venv:
	@cmp -s tests/requirements.txt "$(VENV)/requirements.txt" || { \
	  set -e; \
	  echo "Installing tests/requirements.txt in $(VENV)"; \
	  test -e "$(VENV)/bin/pip" || "$(PYTHON)" -m venv "$(VENV)"; \
	  "$(VENV)/bin/pip" install --quiet --no-deps --no-compile --requirement tests/requirements.txt; \
	  cp tests/requirements.txt "$(VENV)"; \
	}

node-modules:
	@cd typescript && cmp -s package-lock.json node_modules/installed.json || { \
	  npm ci --silent --no-audit --ignore-scripts && cp package-lock.json node_modules/installed.json; \
	}

# Z3's makers publish the library and the solver as a Python wheel, which needs no root.
z3:
	@test -e "$(Z3_HOME)/$(Z3_VERSION)" || { \
	  set -e; \
	  echo "Installing Z3 $(Z3_VERSION) in $(Z3_HOME)"; \
	  wheel=$$(mktemp -d); trap 'rm -rf "$$wheel"' EXIT; \
	  python="$(PYTHON)"; \
	  "$$python" -m pip --version >/dev/null 2>&1 || { "$$python" -m venv "$$wheel/venv"; python="$$wheel/venv/bin/python"; }; \
	  PIP_ROOT_USER_ACTION=ignore "$$python" -m pip install --quiet --no-deps --only-binary :all: \
	    --target "$$wheel/files" z3-solver==$(Z3_VERSION); \
	  mkdir -p "$(Z3_HOME)/lib" "$(Z3_HOME)/bin"; \
	  mv -f "$$wheel"/files/z3/lib/libz3* "$(Z3_HOME)/lib"; \
	  mv -f "$$wheel/files/bin/z3" "$(Z3_HOME)/bin"; \
	  touch "$(Z3_HOME)/$(Z3_VERSION)"; \
	}

# Commands run in bubblewrap. All else works without it, so failing to get it is not an error here.
bubblewrap strace curl git jq postgresql chromium-driver:
	@PATH="$$PATH$$(printf :%s /usr/lib/postgresql/*/bin)"; \
	test "$$(uname)" != Linux || command -v $(patsubst postgresql,initdb,$(patsubst bubblewrap,bwrap,$(subst chromium-,chrome,$@))) >/dev/null || { \
	  sudo=$$(test "$$(id -u)" = 0 || echo sudo -n); \
	  echo "Installing $@"; \
	  if command -v apt-get >/dev/null; then \
	    $$sudo apt-get update -qq; $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
	      $(if $(filter chromium-driver,$@),--no-install-recommends) $@; \
	  elif command -v dnf >/dev/null; then $$sudo dnf install -y -q $@; \
	  elif command -v pacman >/dev/null; then $$sudo pacman -S --noconfirm $@; \
	  elif command -v apk >/dev/null; then $$sudo apk add -q $@; \
	  else false; fi; \
	} || echo "Install the package $@, as with sudo apt install $@. Commands need bubblewrap, and the tests strace, curl, git, jq, postgresql and chromium-driver too." >&2
