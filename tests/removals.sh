#!/usr/bin/env bash
# Takes the enforcement of each of the nine invariants out of a copy of the source, and requires its test to fail.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target/removals}
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | xargs -0 cp --parents -t "$copy"
cd "$copy"

run() { cargo test --locked --no-default-features --test runtime "$@" >output 2>&1; }

# The invariant's number, a file, a text in it, and what to put in its place.
remove() {
  local old
  old=$(<"$2")
  [[ $old == *"$3"* ]] || { echo "invariant $1: $2 no longer holds: $3"; exit 1; }
  printf '%s\n' "${old/"$3"/"$4"}" >"$2"
  if run "invariant_$1_" || ! grep -q "invariant_$1_.* FAILED" output; then
    tail output
    echo "invariant $1: its test does not fail without $3"
    exit 1
  fi
  echo "invariant $1: its test fails without its enforcement"
  printf '%s\n' "$old" >"$2"
}

run invariant_ || { tail -n 40 output; exit 1; }
remove 1 policies/std/core.tide 's reaches e with secret and' 'false and'
remove 2 policies/std/core.tide 'where changes_sensitive_path(w) and u' 'where false and u'
remove 3 src/runtime/settle/validation.rs 'let outcome = judgement.verdict.outcome();' 'let outcome = Outcome::Commit;'
remove 4 src/runtime/settle/machine.rs 'if undo(world)? =>' 'if true =>'
remove 5 src/runtime/task/effects.rs '"crossing"' '"nothing"'
remove 6 policies/std/core.tide 'where exists(g: grant where g before c)' 'where false'
remove 7 src/runtime/settle/mod.rs 'journal.add_labels(&entry.id, &self.findings.labels)?;' ''
remove 8 src/runtime/journal/approvals.rs 'self.digest == digest && ' ''
remove 9 src/runtime/journal/transactions.rs 'self.note(Some(&entry.id), &state.to_string(), detail)' 'Ok(())'
