//! Checks named groups of tools: `const writers = tools(send_email, message.send)`. A group can be used wherever a
//! tool can.

use super::{Checker, Scope};
use crate::diagnostic::Code;
use crate::policy::range::Range;
use crate::syntax::ast::{Expr, ExprKind, RangeName, Word};

/// The members as written, if the expression is `tools(…)`.
fn listed(expr: &Expr) -> Option<&[Expr]> {
    match &expr.kind {
        ExprKind::Call(name, members) if name.text == "tools" => Some(members),
        _ => None,
    }
}

impl Checker<'_> {
    pub(super) fn is_group(&self, name: &str) -> bool {
        self.names.constants.get(self.scope.namespace, name).is_some_and(|constant| {
            // A predicate hides a built-in function of the same name.
            listed(constant.body.value).is_some()
                && self.names.predicates.get(constant.namespace, "tools").is_none()
        })
    }

    /// The tools of a name for which [`Self::is_group`] holds.
    pub(super) fn group(&mut self, name: &str) -> Option<Range> {
        let definition = self.names.constants.get(self.scope.namespace, name)?.clone();
        let parts =
            [(definition.namespace, definition.body.value)].into_iter().chain(definition.body.extensions);
        self.expand(definition.name, Scope::new(definition.namespace), |checker| {
            let mut members = Vec::new();
            for (namespace, part) in parts {
                checker.scope.namespace = namespace;
                let Some(listed) = listed(part) else {
                    let help = format!("write `extend {name} with tools(…)`");
                    return checker.report(
                        Code::TypeMismatch,
                        part.span,
                        format!("`{name}` is a group of tools"),
                        help,
                    );
                };
                members
                    .extend(checker.each(listed, Self::group_member)?.into_iter().flat_map(|range| range.0));
            }
            Some(Range(members))
        })
    }

    fn group_member(&mut self, expr: &Expr) -> Option<Range> {
        let name = |text, quoted| RangeName { word: Word { text, span: expr.span }, quoted };
        let range = match &expr.kind {
            ExprKind::Text(text) => Some(self.range(&[name(text.clone(), true)])?),
            ExprKind::Path(head, rest) => {
                let words = Vec::from_iter([head].into_iter().chain(rest).map(|word| word.text.as_str()));
                Some(self.nested(expr.span, |checker| checker.range(&[name(words.join("."), false)]))?)
            }
            _ => None,
        };
        range.filter(Range::only_calls).or_else(|| {
            let help = "list tools, capabilities and other groups, as in `tools(send_email, payment.send)`";
            self.report(Code::TypeMismatch, expr.span, "this is not a tool", help)
        })
    }
}
