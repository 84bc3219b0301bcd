# Run by `make bench` from the top, which finds Z3. bench/README.md explains the variables.

OPA_VERSION := 1.17.0
INVARIANT_VERSION := 0.3.5

# The product's own, so that the dependencies of an optimised build are compiled once.
CARGO_TARGET_DIR ?= $(abspath ../target)
export CARGO_TARGET_DIR

# The product's release profile, so that what is measured is what is installed.
PROFILE := $(CARGO_TARGET_DIR)/bench-profile.toml

PEERS_HOME ?= $(CARGO_TARGET_DIR)/peers
OPA ?= $(or $(shell command -v opa),$(PEERS_HOME)/opa/bin/opa)
INVARIANT := $(PEERS_HOME)/invariant-$(INVARIANT_VERSION)
PYTHON ?= python3

# A path that is given from the top.
from_top = $(abspath $(if $(filter /%,$1),$1,../$1))
wants = $(if $(ROWS),$(filter $1,$(ROWS)),all)

ifdef TIDEGATE
BUILD := --no-default-features
else
BUILD := --package tidegate-bench --package tidegate
endif

.PHONY: run lint opa invariant wheel peers

# There is no --locked: Cargo.lock has to follow the dependencies of ../Cargo.toml.
run: $(if $(call wants,opa),opa) $(if $(call wants,invariant),invariant) $(if $(call wants,dogwood cedar),peers) \
  $(if $(call wants,python),wheel)
	@mkdir -p "$(CARGO_TARGET_DIR)"
	awk '/^\[/ { keep = /^\[profile\.release/ } keep' ../Cargo.toml > "$(PROFILE)"
	cargo build --release --config "$(PROFILE)" $(BUILD)
	"$(CARGO_TARGET_DIR)/release/tidegate-bench" $(ROWS) $(if $(QUICK),--quick,$(if $(TIDEGATE),,--publish)) \
	  --tidegate "$(call from_top,$(or $(TIDEGATE),$(CARGO_TARGET_DIR)/release/tidegate))" \
	  --opa "$(OPA)" --python "$(INVARIANT)/bin/python" --peers "$(PEERS_HOME)/release/tidegate-peers" \
	  $(if $(BASELINE),--baseline "$(call from_top,$(BASELINE))") \
	  $(if $(TREES),--trees "$(call from_top,$(TREES))") \
	  $(if $(AGENTDOJO),--agentdojo "$(call from_top,$(AGENTDOJO))") \
	  $(if $(EXAMPLE),--example "$(call from_top,$(EXAMPLE))") \
	  $(if $(KEEP),--keep "$(call from_top,$(KEEP))")

# What can be linted without a peer.
lint:
	cargo fmt --check
	cargo fmt --check --manifest-path peers/Cargo.toml
	cargo clippy --no-default-features -- -D warnings

# A peer that cannot be had costs only its own row, which says why.
opa:
	-@command -v "$(OPA)" >/dev/null || \
	  micromamba create --yes --quiet --prefix "$(PEERS_HOME)/opa" --channel conda-forge opa=$(OPA_VERSION)
	-for rule in rules/*.rego; do "$(OPA)" check --strict "$$rule" && "$(OPA)" fmt --diff --fail "$$rule" || exit; done

invariant:
	-@test -e "$(INVARIANT)/installed" || { \
	  echo "Installing Invariant $(INVARIANT_VERSION) in $(INVARIANT)" && "$(PYTHON)" -m venv "$(INVARIANT)" && \
	  "$(INVARIANT)/bin/pip" install --quiet --disable-pip-version-check invariant-ai==$(INVARIANT_VERSION) && \
	  touch "$(INVARIANT)/installed"; \
	}

# The Python package goes beside Invariant, so that one script can time both.
wheel: invariant
	-$(MAKE) -C .. wheel && "$(INVARIANT)/bin/pip" install --quiet --disable-pip-version-check --no-deps --force-reinstall \
	  "$$(ls -t ../target/wheel/*.whl | head -n 1)"

peers:
	-cargo build --locked --release --manifest-path peers/Cargo.toml --target-dir "$(PEERS_HOME)"
	-cargo clippy --locked --manifest-path peers/Cargo.toml --target-dir "$(PEERS_HOME)" -- -D warnings
