//! Derives from a query's conditions the bounds and the lookups that narrow the search for each binder.

use rust_decimal::Decimal;

use crate::policy::checked::{
    AccessPath, Binder, Binders, Closure, Comparison, Field, Formula, Link, LinkKind, Lookup, Match, Number,
    Order, Read, Relation, Route, Subject, Variable, Window,
};
use crate::policy::range::Range;

/// `shared` are the conditions that read the binder and some other event.
pub(super) fn binder<'f>(
    variable: Variable,
    range: Range,
    shared: impl Iterator<Item = &'f Formula> + Clone,
    bit_of: &dyn Fn(Subject) -> Binders,
    fields: &[Field],
) -> Binder {
    let links = shared.clone().filter_map(|formula| link(variable, formula));
    let links = links.map(|(other, kind)| Link { other, kind, needs: bit_of(other) }).collect();
    let lookup = |ways: Vec<AccessPath>| Lookup {
        needs: ways.iter().filter_map(AccessPath::other).fold(0, |needs, other| needs | bit_of(other)),
        ways,
    };
    let mut lookups =
        Vec::from_iter(shared.clone().filter_map(|own| ways(variable, own, fields)).map(lookup));
    lookups.sort_by_key(|lookup| !lookup.is_selective());
    let implied = shared.filter_map(|formula| implied(formula, variable, true)).collect();
    Binder { variable, range, implied, links, lookups, closure: Closure::Open }
}

fn link(variable: Variable, formula: &Formula) -> Option<(Subject, LinkKind)> {
    let itself = Subject { variable, via_call: false };
    let ordered = |first: Subject, second: Subject, [early, late]: [LinkKind; 2]| {
        (first == itself).then_some((second, early)).or((second == itself).then_some((first, late)))
    };
    let strictly = |window| [LinkKind::Before(window), LinkKind::After(window)];
    let loosely = [LinkKind::NoLater, LinkKind::NoEarlier];
    match formula {
        Formula::Before { first, second, window } => ordered(*first, *second, strictly(*window)),
        // Lineage points forward, if not strictly so within a turn; a link allows for that.
        Formula::Reaches(first, second, _) => ordered(*first, *second, strictly(None)),
        Formula::Quotes(sink, source, _) => ordered(*source, *sink, loosely),
        Formula::Compare(sides) => needed_path(sides).and_then(|(from, to, _)| ordered(from, to, loosely)),
        Formula::Not(inner) => match **inner {
            Formula::Before { first, second, window: None } => ordered(second, first, loosely),
            _ => None,
        },
        Formula::Same(own, other) | Formula::Same(other, own) if own.variable == variable => {
            Some((*other, if own.via_call { LinkKind::Answers } else { LinkKind::Is }))
        }
        _ => None,
    }
}

/// The path without which the comparison is false.
fn needed_path(Comparison { left, order, right, .. }: &Comparison) -> Option<(Subject, Subject, Route)> {
    let (Number::Constant(least), Number::Confidence(source, sink, route)) = (left, right) else {
        return None;
    };
    (*least > Decimal::ZERO || (least.is_zero() && *order == Order::Less)).then_some((*source, *sink, *route))
}

/// Ways that between them find every event of which the formula could hold.
fn ways(variable: Variable, formula: &Formula, fields: &[Field]) -> Option<Vec<AccessPath>> {
    let itself = Subject { variable, via_call: false };
    let sided = |left: Read, right: Read, [as_left, as_right]: [Match; 2]| {
        let own_left =
            (left.subject.variable == variable).then_some(AccessPath::Values(left, as_left, right));
        own_left.or((right.subject.variable == variable).then_some(AccessPath::Values(right, as_right, left)))
    };
    let way = match formula {
        Formula::All(parts) => {
            let found = parts.iter().filter_map(|part| ways(variable, part, fields));
            return found.min_by_key(|ways| !ways.iter().all(AccessPath::is_selective));
        }
        Formula::Any(parts) => {
            let found = parts.iter().map(|part| ways(variable, part, fields));
            return found.collect::<Option<Vec<_>>>().map(|ways| ways.concat());
        }
        Formula::Join(left, relation, right) => match relation {
            Relation::Equal | Relation::Overlaps => sided(*left, *right, [Match::Overlaps; 2])?,
            Relation::Within => sided(*left, *right, [Match::Within, Match::Contains])?,
            // A URL in a text can spell its host in ways that share no word with it, so there is no key to look up.
            Relation::Mentions if right.field.holds_hosts(fields) => return None,
            Relation::Mentions => sided(*left, *right, [Match::Mentions, Match::IsMentioned])?,
            Relation::States => return None,
        },
        Formula::Compare(sides) => match (&sides.left, sides.order, &sides.right) {
            (Number::Field(left), Order::Equal, Number::Field(right)) => {
                sided(*left, *right, [Match::SameNumber; 2])?
            }
            _ => {
                let (_, sink, route) = needed_path(sides).filter(|(source, ..)| *source == itself)?;
                AccessPath::Reaches(sink, route)
            }
        },
        Formula::Reaches(source, sink, route) if *source == itself => AccessPath::Reaches(*sink, *route),
        Formula::Quotes(sink, source, list) if *source == itself => AccessPath::Quoted(*sink, *list),
        Formula::Supplies(source, _) if *source == itself => AccessPath::Supplies,
        _ => return None,
    };
    way.other().is_none_or(|other| other.variable != variable).then(|| vec![way])
}

impl AccessPath {
    fn other(&self) -> Option<Subject> {
        match self {
            Self::Values(.., other) => Some(other.subject),
            Self::Quoted(other, _) | Self::Reaches(other, _) => Some(*other),
            Self::Supplies => None,
        }
    }

    /// Whether it usually finds few events. Nearly all that came before reaches what the model writes.
    fn is_selective(&self) -> bool {
        match self {
            Self::Reaches(_, Route::By(kinds)) => kinds.is_selective(),
            other => !matches!(other, Self::Reaches(..)),
        }
    }
}

impl Lookup {
    pub(crate) fn is_selective(&self) -> bool {
        self.ways.iter().all(AccessPath::is_selective)
    }
}

/// A formula about the variable alone that is true whenever this one has the value `holds`.
fn implied(formula: &Formula, variable: Variable, holds: bool) -> Option<Formula> {
    let free = formula.variables();
    match formula {
        _ if !free.contains(&variable) => None,
        _ if free.len() == 1 && holds => Some(formula.clone()),
        _ if free.len() == 1 => Some(Formula::Not(Box::new(formula.clone()))),
        Formula::Not(inner) => implied(inner, variable, !holds),
        Formula::All(parts) | Formula::Any(parts) => {
            let parts = parts.iter().map(|part| implied(part, variable, holds));
            match matches!(formula, Formula::All(_)) == holds {
                true => Some(Vec::from_iter(parts.flatten())).filter(|all| !all.is_empty()).map(Formula::All),
                false => parts.collect::<Option<_>>().map(Formula::Any),
            }
        }
        _ => None,
    }
}

/// Whether an earlier event for the variable can make the formula false, but never true, as with
/// `not exists(w: mutation where w between t and p)` for `t`.
pub(super) fn fades(formula: &Formula, variable: Variable) -> bool {
    fn favours(formula: &Formula, itself: Subject, later: bool) -> bool {
        match formula {
            Formula::Not(inner) => favours(inner, itself, !later),
            Formula::All(parts) | Formula::Any(parts) => {
                parts.iter().all(|part| favours(part, itself, later))
            }
            Formula::Exists(query) => query.conditions.iter().all(|own| favours(&own.formula, itself, later)),
            Formula::Before { first, second, window: None } if first.variable != second.variable => {
                let (favoured, opposite) = if later { (second, first) } else { (first, second) };
                opposite.variable != itself.variable
                    && (*favoured == itself || favoured.variable != itself.variable)
            }
            other => !other.variables().contains(&itself.variable),
        }
    }
    favours(formula, Subject { variable, via_call: false }, true)
}

/// A binder lies in the past if it comes no later than an outer event, or than a binder that does.
pub(super) fn close(binders: &mut [Binder]) {
    let mut past: Binders = 0;
    for _ in 0..binders.len() {
        for (bit, binder) in binders.iter_mut().enumerate() {
            for link in &binder.links {
                match (link.kind, binder.closure) {
                    (kind, _) if kind.looks_back() && link.needs & !past == 0 => {
                        binder.closure = Closure::Past;
                        past |= 1 << bit;
                    }
                    (LinkKind::After(Some(Window::Steps(steps))), Closure::Open) if link.needs == 0 => {
                        binder.closure = Closure::Deadline(link.other, steps);
                    }
                    _ => {}
                }
            }
        }
    }
}

impl LinkKind {
    /// Whether no event that is still to come can meet it, once the other side's turn has ended.
    pub(crate) fn looks_back(self) -> bool {
        matches!(self, Self::Before(_) | Self::NoLater | Self::Is)
    }
}
