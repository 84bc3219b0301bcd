//! Arranges spans into a tree, and gives each its conversation and its place in time.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use petgraph::unionfind::UnionFind;

use super::{Span, TraceError, Work};

pub(super) struct Node {
    pub span: Span,
    depth: usize,
    /// The nearest tool span above it.
    pub tool: Option<usize>,
    /// The outermost agent span at or above it, below that tool.
    pub run: Option<usize>,
    /// Whether a model span closer to the wire records the same.
    pub repeats_input: bool,
    pub repeats_output: bool,
}

pub(super) fn nodes(spans: Vec<Span>) -> Result<Vec<Node>, TraceError> {
    // A span that was exported twice counts once, as it last stood.
    let mut nodes: Vec<Node> = Vec::new();
    let mut by_id = HashMap::new();
    let mut copies = HashMap::new();
    for span in spans {
        let mut index = nodes.len();
        if let Some(id) = &span.id {
            if let Some(start) = span.start {
                index = *copies
                    .entry((span.trace.clone(), id.clone(), start, span.parent.clone()))
                    .or_insert(index);
            }
            by_id.insert((span.trace.clone(), id.clone()), index);
        }
        let node =
            Node { span, depth: 0, tool: None, run: None, repeats_input: false, repeats_output: false };
        match nodes.get_mut(index) {
            Some(earlier) if differ(&earlier.span.work, &node.span.work) => {
                return Err(malformed(
                    &node.span,
                    "an earlier span has the same id, and records another call",
                ));
            }
            Some(earlier) if !matches!(node.span.work, Work::Other) => *earlier = node,
            Some(_) => {}
            None => nodes.push(node),
        }
    }
    let parent = |Node { span, .. }: &Node| by_id.get(&(span.trace.clone(), span.parent.clone()?)).copied();
    let parents: Vec<_> = nodes.iter().map(parent).collect();
    let order = parents_first(&parents)
        .map_err(|index| malformed(&nodes[index].span, "this span's parents form a cycle"))?;
    link(&mut nodes, &parents, &order);
    Ok(nodes)
}

fn differ(earlier: &Work, later: &Work) -> bool {
    let Work::Tool(earlier) = earlier else { return false };
    let Work::Tool(later) = later else { return !matches!(later, Work::Other) };
    let (earlier, later) = (&earlier.request, &later.request);
    earlier.tool != later.tool || (earlier.arguments.is_some() && earlier.arguments != later.arguments)
}

fn malformed(span: &Span, problem: &str) -> TraceError {
    TraceError::Malformed { place: span.place.clone(), problem: problem.to_owned() }
}

/// Fails with a span that no root leads to.
fn parents_first(parents: &[Option<usize>]) -> Result<Vec<usize>, usize> {
    let mut children = vec![Vec::new(); parents.len()];
    let mut order = Vec::new();
    for (index, parent) in parents.iter().enumerate() {
        parent.map_or(&mut order, |parent| &mut children[parent]).push(index);
    }
    let mut next = 0;
    while let Some(&index) = order.get(next) {
        order.append(&mut children[index]);
        next += 1;
    }
    children.iter().position(|unreached| !unreached.is_empty()).map_or(Ok(order), Err)
}

fn link(nodes: &mut [Node], parents: &[Option<usize>], order: &[usize]) {
    for &index in order.iter().rev() {
        let Some(parent) = parents[index] else { continue };
        let node = &nodes[index];
        let (input, output) = match &node.span.work {
            Work::Tool(_) => continue,
            Work::Model(talk) => (!talk.input.is_empty(), !talk.output.is_empty()),
            _ => (false, false),
        };
        let (input, output) = (input || node.repeats_input, output || node.repeats_output);
        nodes[parent].repeats_input |= input;
        nodes[parent].repeats_output |= output;
    }
    for &index in order {
        let (depth, tool, run) = match parents[index].map(|parent| (parent, &nodes[parent])) {
            Some((parent, above)) if matches!(above.span.work, Work::Tool(_)) => {
                (above.depth + 1, Some(parent), None)
            }
            Some((_, above)) => (above.depth + 1, above.tool, above.run),
            None => (0, None, None),
        };
        let is_agent = matches!(nodes[index].span.work, Work::Agent(_));
        // A chain's other steps pass on the messages that its model spans record.
        let passed_on =
            run.filter(|_| is_agent).map(|run| (nodes[run].repeats_input, nodes[run].repeats_output));
        let node = &mut nodes[index];
        (node.depth, node.tool, node.run) = (depth, tool, run.or(is_agent.then_some(index)));
        if let Some(repeats) = passed_on {
            (node.repeats_input, node.repeats_output) = repeats;
        }
    }
}

/// The spans of each conversation. Spans that share a trace or a conversation id belong together.
/// If any belong to no named conversation, they could continue any, and so all are one.
pub(super) fn conversations(nodes: &[Node]) -> Vec<Vec<usize>> {
    let mut sets = UnionFind::new(nodes.len());
    let (mut traces, mut named) = (HashMap::new(), HashMap::new());
    for (index, Node { span, .. }) in nodes.iter().enumerate() {
        sets.union(index, *traces.entry(&span.trace).or_insert(index));
        if let Some(name) = &span.conversation {
            sets.union(index, *named.entry(name).or_insert(index));
        }
    }
    let mut groups: BTreeMap<usize, (bool, Vec<usize>)> = BTreeMap::new();
    for (index, Node { span, .. }) in nodes.iter().enumerate() {
        let (is_named, members) = groups.entry(sets.find_mut(index)).or_default();
        *is_named |= span.conversation.is_some();
        members.extend((!matches!(span.work, Work::Other)).then_some(index));
    }
    groups.retain(|_, (_, members)| !members.is_empty());
    let all_are_named = groups.values().all(|(is_named, _)| *is_named);
    let mut groups: Vec<_> = groups.into_values().map(|(_, members)| members).collect();
    groups.sort();
    if all_are_named { groups } else { vec![groups.concat()] }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Edge {
    Start,
    End,
}

pub(super) struct Step {
    pub node: usize,
    pub edge: Edge,
    pub time: Option<Timestamp>,
    /// When the next tool starts.
    pub next_tool: Option<Timestamp>,
}

/// The start and the end of each of `members`, by time. With no times at all, the file's order holds.
pub(super) fn steps(nodes: &[Node], members: &[usize]) -> Result<Vec<Step>, TraceError> {
    let is_timed = members.iter().any(|index| nodes[*index].span.start.is_some());
    let mut keyed = Vec::new();
    for &index in members {
        let Node { span, depth, .. } = &nodes[index];
        if is_timed && span.start.is_none() {
            return Err(malformed(
                span,
                "this span has no start time, so its place among the others is unknown",
            ));
        }
        let end = span.end.max(span.start);
        let (depth, last) = if is_timed { (*depth, end) } else { (0, None) };
        // At one instant: inner spans end, outer spans end, outer spans start, inner spans start.
        let starting = (span.start, true, depth, last, index);
        keyed.push((starting, Edge::Start));
        let takes_time = is_timed && end > span.start;
        keyed.push((
            if takes_time { (end, false, usize::MAX - depth, last, index) } else { starting },
            Edge::End,
        ));
    }
    keyed.sort();
    let mut next_tool = None;
    let mut steps = Vec::new();
    for ((time, .., node), edge) in keyed.into_iter().rev() {
        steps.push(Step { node, edge, time, next_tool });
        if edge == Edge::Start && matches!(nodes[node].span.work, Work::Tool(_)) {
            next_tool = time;
        }
    }
    steps.reverse();
    Ok(steps)
}
