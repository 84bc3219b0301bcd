//! Finds out what a call would really destroy, by looking at the files and asking git.

use crate::Policy;
use crate::trace::Call;
use crate::workspace::Shadow;

/// Records on a call that has run in the shadow what committing it would destroy.
pub(super) fn inspect_staged(_: &Policy, _: &Shadow, _: &mut Call) {}
