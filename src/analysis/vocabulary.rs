//! Numbers the tools, fields and lists of one or two policies, and records what the rules ask about each. What is the
//! same in both policies gets one number.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use rust_decimal::Decimal;

use crate::Policy;
use crate::policy::Checked;
use crate::policy::checked::{
    Entry, Field, FieldId, Formula, Invariant, ListId, Number, Read, Relation, Route, Test, Window,
};
use crate::policy::walk::Part;
use crate::tools::Tool;
use crate::tools::pattern::{Pattern, Reading};
use crate::tools::value::Value;

/// Which of the policies: 0, or 1 for the second of two.
pub(super) type Side = usize;

/// A group of patterns, and when it ceases to count.
pub(super) type Listed = (usize, Option<Timestamp>);

pub(super) struct Vocabulary<'a> {
    pub policies: Vec<&'a Policy>,
    /// The last stands for every tool that has no other place here.
    pub tools: Vec<NamedTool<'a>>,
    pub lists: Vec<Vec<Listed>>,
    /// Patterns that are in the same lists, so that no rule can tell them apart.
    pub groups: Vec<Vec<&'a Pattern>>,
    pub fields: Vec<Asked>,
    pub selections: Vec<Selection>,
    /// The groups that `quotes` looks for.
    pub quoted: BTreeSet<usize>,
    /// The constants that numbers are compared with.
    pub constants: BTreeSet<Decimal>,
    /// Those that a field's number of values is compared with.
    pub sizes: BTreeSet<Decimal>,
    pub uses_time: bool,
    /// Some spec has a field in which trust fades.
    pub decays: bool,
    /// Some rule asks for evidence that text was copied.
    pub uses_copies: bool,
    /// Some rule reads records, or asks for a grade.
    pub uses_provenance: bool,
    list_ids: Vec<Vec<usize>>,
    /// The same, with one number for both readings of a list.
    question_ids: Vec<Vec<usize>>,
    selection_ids: Vec<Vec<usize>>,
    values: RefCell<Table<Value>>,
    matched: RefCell<HashMap<(usize, usize), bool>>,
    examples: Vec<OnceCell<Vec<String>>>,
}

pub(super) struct NamedTool<'a> {
    pub name: String,
    /// By side.
    pub specs: Vec<Option<&'a Arc<Tool>>>,
}

/// A whole field, and how a rule works other values out from it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Selection {
    pub field: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Leaves out the values in the list.
    Except(usize),
    /// Takes one value or record, whichever that is.
    Item,
    Author,
    Host,
}

impl Selection {
    /// The lists whose values are left out.
    pub(super) fn exceptions(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().filter_map(|step| if let Step::Except(list) = step { Some(*list) } else { None })
    }
}

/// A whole field, and what is asked of it.
pub(super) struct Asked {
    pub field: Field,
    /// The groups that its values are tested against.
    pub groups: BTreeSet<usize>,
    /// The groups that the hosts of its values are tested against.
    pub hosts: BTreeSet<usize>,
    /// The groups that it is asked to mention.
    pub mentions: BTreeSet<usize>,
    pub uses: BTreeSet<Use>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    Joined,
    /// It is searched for another field's values.
    Mentions,
    /// It is searched for another field's number.
    States,
    /// Its values are searched for, in another field or in what vouches.
    Sought,
    /// A rule asks where its values came from, or whether they were requested or suggested.
    Graded,
    /// A rule reads the hosts of its values.
    Hosts,
    Counted,
    Number,
}

/// Gives equal things the same number.
pub(super) struct Table<T> {
    ids: HashMap<T, usize>,
    pub items: Vec<Rc<T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { ids: HashMap::new(), items: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub(super) fn id(&mut self, item: &T) -> usize {
        if let Some(id) = self.ids.get(item) {
            return *id;
        }
        self.ids.insert(item.clone(), self.items.len());
        self.items.push(Rc::new(item.clone()));
        self.items.len() - 1
    }
}

/// All that there is to a pattern.
type Spelling<'a> = (u8, &'a str, Reading);

pub(super) fn spelling(pattern: &Pattern) -> Spelling<'_> {
    let kind = match pattern {
        Pattern::Glob(..) => 0,
        Pattern::Regex(_) => 1,
        Pattern::Exact(..) => 2,
    };
    (kind, pattern.source(), pattern.reading())
}

impl<'a> Vocabulary<'a> {
    /// `rules` are all that will be asked about.
    pub(super) fn new(policies: Vec<&'a Policy>, rules: &[(Side, &'a Invariant)]) -> Self {
        let mut vocabulary = Self {
            policies,
            tools: Vec::new(),
            lists: Vec::new(),
            groups: Vec::new(),
            fields: Vec::new(),
            selections: Vec::new(),
            quoted: BTreeSet::new(),
            constants: BTreeSet::new(),
            sizes: BTreeSet::new(),
            uses_time: false,
            decays: false,
            uses_copies: false,
            uses_provenance: false,
            list_ids: Vec::new(),
            question_ids: Vec::new(),
            selection_ids: Vec::new(),
            values: RefCell::default(),
            matched: RefCell::default(),
            examples: Vec::new(),
        };
        vocabulary.number_lists();
        vocabulary.number_fields();
        for (side, rule) in rules {
            Part::Query(&rule.counterexample).walk(&mut |part, _| vocabulary.note(*side, part));
        }
        vocabulary.name_tools();
        vocabulary
    }

    /// The gate gives lists that differ only in order separate answers about an unknown, so within
    /// one policy such twins keep their order, and with it a number each.
    fn number_lists(&mut self) {
        let keys =
            |entries: &'a [Entry]| entries.iter().map(|entry| (spelling(&entry.pattern), entry.expires));
        let keys = |entries| keys(entries).map(|((kind, source, _), expires)| (kind, source, expires));
        let (mut questions, mut table) = (Table::default(), Table::default());
        let mut patterns = BTreeMap::<Spelling<'a>, (&Pattern, BTreeSet<(usize, Option<Timestamp>)>)>::new();
        for policy in &self.policies {
            let lists = &policy.0.lists;
            let sorted: Vec<BTreeSet<_>> = lists.iter().map(|list| keys(&list.entries).collect()).collect();
            let mut originals = HashMap::<_, BTreeSet<_>>::new();
            sorted
                .iter()
                .zip(lists)
                .for_each(|(own, list)| _ = originals.entry(own).or_default().insert(list.original));
            let ids = sorted.iter().zip(lists).map(|(own, list)| {
                let order: Option<Vec<_>> = (originals[own].len() > 1).then(|| keys(&list.entries).collect());
                let question = questions.id(&(own.clone(), order));
                let id = table.id(&(question, list.entries.first().map(|entry| entry.pattern.reading())));
                for Entry { pattern, expires } in &list.entries {
                    patterns
                        .entry(spelling(pattern))
                        .or_insert((pattern, BTreeSet::new()))
                        .1
                        .insert((id, *expires));
                }
                (id, question)
            });
            let (ids, question_ids) = ids.unzip();
            self.list_ids.push(ids);
            self.question_ids.push(question_ids);
        }
        self.lists = vec![Vec::new(); table.items.len()];
        let mut groups = Table::default();
        for (pattern, places) in patterns.into_values() {
            let group = groups.id(&places);
            if group == self.groups.len() {
                self.groups.push(Vec::new());
                places.iter().for_each(|(list, expires)| self.lists[*list].push((group, *expires)));
            }
            self.groups[group].push(pattern);
        }
        self.examples.resize_with(self.groups.len(), OnceCell::new);
        self.uses_time = self.lists.iter().flatten().any(|(_, expires)| expires.is_some());
    }

    /// Likewise for fields that differ only in the name of a list.
    fn number_fields(&mut self) {
        let mut table = Table::default();
        for (side, policy) in self.policies.clone().into_iter().enumerate() {
            let mut ids: Vec<usize> = Vec::new();
            for field in &policy.0.fields {
                let mut twin_name = None;
                let step = match field {
                    Field::Except(inner, list) => {
                        let has_twin = policy.0.fields.iter().any(|other| {
                            matches!(other, Field::Except(own, twin)
                                if own == inner && twin != list && self.list(side, *twin) == self.list(side, *list))
                        });
                        twin_name = has_twin.then_some(&policy.0.lists[list.0].name);
                        Some(Step::Except(self.list(side, *list)))
                    }
                    Field::Item(..) => Some(Step::Item),
                    Field::Author(_) => Some(Step::Author),
                    Field::Host(_) => Some(Step::Host),
                    _ => None,
                };
                let inner = field.inner().map(|inner| ids[inner.0]);
                let mut selection = match inner {
                    Some(inner) => self.selections[inner].clone(),
                    None => Selection { field: self.whole_field(field), steps: Vec::new() },
                };
                selection.steps.extend(step);
                ids.push(table.id(&(selection.clone(), inner, twin_name)));
                if table.items.len() > self.selections.len() {
                    self.selections.push(selection);
                }
            }
            self.selection_ids.push(ids);
        }
    }

    fn whole_field(&mut self, field: &Field) -> usize {
        self.field(field).unwrap_or_else(|| {
            let (groups, hosts, mentions, uses) = Default::default();
            self.fields.push(Asked { field: field.clone(), groups, hosts, mentions, uses });
            self.fields.len() - 1
        })
    }

    fn note(&mut self, side: Side, part: Part<'a>) {
        let (reads, all, mut fields) = (part.reads(), &self.policy(side).fields, Vec::new());
        for read in reads.iter().copied() {
            for own in std::iter::successors(Some(read.field), |own| all[own.0].inner()) {
                if let Field::Except(field, list) = all[own.0] {
                    self.test(side, Read { field, ..read }, self.list(side, list));
                }
            }
            let field = self.selected(side, read.field).field;
            self.fields[field].uses.extend(read.field.holds_hosts(all).then_some(Use::Hosts));
            fields.push(field);
        }
        let mut used = |index: usize, how| _ = self.fields[fields[index]].uses.insert(how);
        match part {
            Part::Formula(Formula::Test(
                _,
                Test::Within(list) | Test::Overlaps(list) | Test::Matches(list),
            )) => {
                self.test(side, reads[0], self.list(side, *list));
            }
            Part::Formula(Formula::Test(_, Test::Mentions(list))) => {
                let groups = self.groups_of(self.list(side, *list));
                self.fields[fields[0]].mentions.extend(groups);
            }
            Part::Formula(Formula::Vouched(_)) | Part::Number(Number::Origin(_)) => {
                used(0, if matches!(part, Part::Number(_)) { Use::Graded } else { Use::Sought });
                for list in &self.policy(side).vouched {
                    self.test(side, reads[0], self.list(side, *list));
                }
            }
            Part::Formula(Formula::Test(_, Test::Satisfies(_))) => used(0, Use::Graded),
            Part::Formula(Formula::Join(_, Relation::States, _)) => {
                _ = (used(0, Use::States), used(1, Use::Number))
            }
            Part::Formula(Formula::Join(_, Relation::Mentions, _)) => {
                _ = (used(0, Use::Mentions), used(1, Use::Sought))
            }
            Part::Formula(Formula::Join(..)) => _ = (used(0, Use::Joined), used(1, Use::Joined)),
            Part::Number(Number::Size(read)) if read.field.picked(all).is_none() => used(0, Use::Counted),
            Part::Number(Number::Field(_)) => used(0, Use::Number),
            Part::Number(Number::Constant(value)) => _ = self.constants.insert(value.abs()),
            Part::Formula(Formula::Compare(_))
                if part.has(|own| matches!(own, Part::Number(Number::Size(_)))) =>
            {
                part.walk(&mut |own, _| {
                    if let Part::Number(Number::Constant(value)) = own {
                        self.sizes.insert(value.abs());
                    }
                });
            }
            Part::Formula(Formula::Before { window: Some(Window::Steps(steps)), .. }) => {
                self.constants.insert((*steps).into());
            }
            Part::Formula(Formula::Quotes(.., list)) => {
                self.quoted.extend(self.groups_of(self.list(side, *list)))
            }
            Part::Formula(Formula::Before { window: Some(Window::Seconds(_)), .. }) => self.uses_time = true,
            Part::Formula(Formula::Reaches(.., Route::By(_))) | Part::Number(Number::Confidence(..)) => {
                self.uses_copies = true
            }
            _ => {}
        }
        let is_graded = |own: &Asked| own.field == Field::Records || own.uses.contains(&Use::Graded);
        self.uses_provenance |= fields.iter().any(|field| is_graded(&self.fields[*field]));
    }

    fn test(&mut self, side: Side, read: Read, list: usize) {
        let (groups, field) = (self.groups_of(list), self.selected(side, read.field).field);
        match read.field.holds_hosts(&self.policy(side).fields) {
            true => self.fields[field].hosts.extend(groups),
            false => self.fields[field].groups.extend(groups),
        }
    }

    fn name_tools(&mut self) {
        let mut names: BTreeSet<String> =
            self.policies.iter().flat_map(|policy| policy.0.tools.keys()).cloned().collect();
        // A tool with no spec can still have a name that a rule looks for.
        for group in self.field(&Field::Tool).iter().flat_map(|field| &self.fields[*field].groups) {
            names.extend(self.examples(*group).first().cloned());
        }
        let mut other = "tool_with_no_spec".to_owned();
        while names.contains(&other) {
            other.push('_');
        }
        for name in names.into_iter().chain([other]) {
            let specs: Vec<_> = self.policies.iter().map(|policy| policy.0.tools.get(&name)).collect();
            let mut results = specs.iter().flatten().flat_map(|tool| &tool.result);
            self.decays |= results.any(|field| field.half_life.is_some());
            self.uses_time |= self.decays;
            self.tools.push(NamedTool { name, specs });
        }
    }

    pub(super) fn policy(&self, side: Side) -> &'a Checked {
        &self.policies[side].0
    }

    pub(super) fn list(&self, side: Side, list: ListId) -> usize {
        self.list_ids[side][list.0]
    }

    /// Lists with the same number here get the same answer about an unknown value.
    pub(super) fn question(&self, side: Side, list: ListId) -> usize {
        self.question_ids[side][list.0]
    }

    pub(super) fn groups_of(&self, list: usize) -> Vec<usize> {
        self.lists[list].iter().map(|(group, _)| *group).collect()
    }

    pub(super) fn selection(&self, side: Side, field: FieldId) -> usize {
        self.selection_ids[side][field.0]
    }

    pub(super) fn selected(&self, side: Side, field: FieldId) -> &Selection {
        &self.selections[self.selection(side, field)]
    }

    pub(super) fn field(&self, field: &Field) -> Option<usize> {
        self.fields.iter().position(|asked| asked.field == *field)
    }

    /// The groups that any of these fields is tested against.
    pub(super) fn tested(&self, wanted: impl Fn(&Asked) -> bool) -> BTreeSet<usize> {
        self.fields.iter().filter(|own| wanted(own)).flat_map(|own| &own.groups).copied().collect()
    }

    pub(super) fn value_id(&self, value: &Value) -> usize {
        self.values.borrow_mut().id(value)
    }

    pub(super) fn value(&self, id: usize) -> Rc<Value> {
        Rc::clone(&self.values.borrow().items[id])
    }

    pub(super) fn matches(&self, value: usize, group: usize) -> bool {
        *self.matched.borrow_mut().entry((value, group)).or_insert_with(|| {
            let value = self.value(value);
            self.groups[group].iter().any(|pattern| pattern.matches(&value))
        })
    }

    /// Texts that the group's patterns are likely to match: many for a few, and one for the rest.
    pub(super) fn examples(&self, group: usize) -> &[String] {
        self.examples[group].get_or_init(|| {
            let patterns = &self.groups[group];
            let step = patterns.len().div_ceil(4);
            let many = patterns.iter().step_by(step).flat_map(|pattern| pattern.examples());
            let rest = patterns.iter().enumerate().filter(|(index, _)| index % step != 0).take(100);
            many.chain(rest.filter_map(|(_, pattern)| pattern.examples().into_iter().next())).collect()
        })
    }
}
