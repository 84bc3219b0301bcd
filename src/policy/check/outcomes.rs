//! `else hold for 2 from finance`: what follows when an invariant fails, and who may approve.

use super::Checker;
use crate::diagnostic::Code;
use crate::policy::checked::{Quorum, Severity, is_plain_name};
use crate::syntax::ast::{Approvers, Else};

const MOST_APPROVERS: usize = 100;
const FORM: &str = "write `for 2 from finance`, `for 1 from \"on-call\"`, or `for 2` for any two approvers";

impl<'a> Checker<'a> {
    pub(super) fn outcome(&mut self, written: &'a Else) -> Option<(Severity, Option<Quorum>)> {
        let severity = self.choice(&written.severity, "an outcome", &Severity::ALL)?;
        match &written.approvers {
            None => Some((severity, None)),
            Some(approvers) if severity == Severity::Hold => Some((severity, Some(self.quorum(approvers)?))),
            Some(approvers) => {
                let message = format!("nobody approves a rule whose outcome is `{severity}`");
                self.report(Code::Syntax, approvers.span, message, "write `else hold`, or remove this")
            }
        }
    }

    fn quorum(&mut self, Approvers { span, count, words }: &Approvers) -> Option<Quorum> {
        let Some(count) = count else {
            return self.report(Code::Syntax, *span, "this does not say how many must approve", FORM);
        };
        let Some(number) = count.text.parse().ok().filter(|own| (1..=MOST_APPROVERS).contains(own)) else {
            let message = format!("the number of approvers is a whole number from 1 to {MOST_APPROVERS}");
            return self.report(Code::Syntax, count.span, message, FORM);
        };
        let group = match &words[..] {
            [] => None,
            [from, group] if from.word.text == "from" && !from.quoted => Some(&group.word),
            _ => return self.report(Code::Syntax, *span, "this does not name one group", FORM),
        };
        if let Some(group) = group.filter(|group| !is_plain_name(&group.text)) {
            let help = "a group's name is 1 to 64 letters, digits and `._@-`, as `tidegate token add --group` takes it";
            return self.report(Code::Syntax, group.span, "no group can have this name", help);
        }
        Some(Quorum { count: number, group: group.map(|group| group.text.to_ascii_lowercase()) })
    }
}
