#!/usr/bin/env bash
# Installs a wheel, and then the last commit from its git URL, each in a new virtual environment. Each must run
# the library and the command with the checkout and `make z3`'s folder out of sight.
#
# The second is a debug build in target/install, since cargo would take a clone's files for the checkout's.
set -euo pipefail
wheel=$(realpath "$1")
cd "$(dirname "$0")/../.."
checkout=$PWD
z3=${XDG_DATA_HOME:-$HOME/.local/share}/tidegate
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset Z3_LIBRARY_PATH_OVERRIDE
cp -r python/examples examples/demo "$scratch"
mkdir "$scratch/workspace"

for source in "$wheel" "git+file://$checkout@$(git rev-parse HEAD)"; do
  echo "Installing $source"
  rm -rf "$scratch/venv"
  "${PYTHON:-python3}" -m venv "$scratch/venv"
  TIDEGATE_PROFILE=dev CARGO_TARGET_DIR=$checkout/target/install "$scratch/venv/bin/pip" install --quiet "$source"
  bwrap --dev-bind / / --tmpfs "$checkout" --tmpfs "$z3" --chdir "$scratch/workspace" --clearenv \
    --setenv PATH "$scratch/venv/bin:/usr/bin:/bin" --setenv TIDEGATE_HOME "$scratch/state" bash -euc '
      tidegate --version
      python ../examples/plain.py | tee output
      grep -q "^payments: ...ACC-1001., 1840..$" output
      tidegate check --policy ../demo ../demo/leak.json > output || test $? = 1
      grep no_secret_leaks output'
done
