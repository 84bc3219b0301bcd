//! Lays out one item: where its lines end, and how far each is indented.
//!
//! Indentation depends only on the tokens and the breaks, and every break that is added here is one
//! that would be kept. So a second run changes nothing.

use super::Piece;
use crate::syntax::lexer::Token;

const WIDTH: usize = 120;
const INDENT: usize = 2;

/// Words that begin a line in a block that takes several.
const CLAUSES: [&str; 5] = ["for", "forbid", "require", "else", "advice"];

/// Words and marks that carry on from the line above.
const JOINERS: [&str; 8] = ["implies", "or", "and", "except", "->", "+", "-", "|"];

/// The item's lines, and whether it is a block on several.
pub(super) fn item(pieces: &[Piece]) -> (String, bool) {
    let mut layout = Layout::new(pieces);
    let has_steps = pieces[0].is("test");
    let body = (0..pieces.len()).find(|index| layout.is_block(*index));
    if !has_steps {
        let lines = Layout::new(pieces).render();
        if body.is_none() || !lines.contains('\n') {
            return (lines, false);
        }
    }
    layout.open_blocks();
    (layout.render(), true)
}

struct Layout<'a> {
    pieces: &'a [Piece<'a>],
    /// Whether each piece begins a line.
    breaks: Vec<bool>,
    /// The bracket that is open at each piece. A closing bracket is inside its pair.
    parents: Vec<Option<usize>>,
    depths: Vec<usize>,
    /// For an opening bracket, the one that closes it.
    closers: Vec<usize>,
}

/// What is known of the lines so far within one pair of brackets, or outside all.
#[derive(Clone, Copy, Default)]
struct Margin {
    /// Of the line on which the brackets open.
    outer: usize,
    /// Of the line that a joiner would carry on from.
    clause: usize,
}

impl<'a> Layout<'a> {
    fn new(pieces: &'a [Piece<'a>]) -> Self {
        let (mut parents, mut depths, mut closers) = (Vec::new(), Vec::new(), vec![0; pieces.len()]);
        let mut open = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            parents.push(open.last().copied());
            depths.push(open.len());
            if piece.opens() {
                open.push(index);
            } else if let Some(opener) = open.pop_if(|_| piece.closes()) {
                closers[opener] = index;
            }
        }
        let mut layout = Self { pieces, breaks: vec![false; pieces.len()], parents, depths, closers };
        for index in 1..pieces.len() {
            let has_comment = pieces[index - 1].beside.is_some() || !pieces[index].above.is_empty();
            if has_comment || (pieces[index].line_ends > 0 && layout.may_break(index)) {
                layout.break_before(index);
            }
        }
        layout
    }

    /// Whether an author's line break before the piece is kept.
    fn may_break(&self, index: usize) -> bool {
        let (previous, piece) = (&self.pieces[index - 1], &self.pieces[index]);
        // As `by` in a grant.
        let is_link = matches!(piece.token, Token::Name(_)) && previous.ends_value();
        !piece.closes()
            && (previous.opens()
                || matches!(previous.fixed(), "," | "=" | "and" | "or" | "implies")
                || self.is_joiner(index)
                || piece.is("where")
                || self.begins_clause(index)
                || (is_link && !self.pieces[0].is("test"))
                || piece.begins_step)
    }

    /// The `for` of `else hold for 2` goes on with its clause.
    fn begins_clause(&self, index: usize) -> bool {
        let names_approvers = self.pieces[index].is("for") && index >= 2 && self.pieces[index - 2].is("else");
        CLAUSES.contains(&self.pieces[index].fixed()) && !names_approvers
    }

    /// A bracket that ends a line is closed at the start of one.
    fn break_before(&mut self, index: usize) {
        self.breaks[index] = true;
        if self.pieces[index - 1].opens() {
            self.breaks[self.closers[index - 1]] = true;
        }
    }

    /// Braces that hold clauses or steps, as opposed to data.
    fn is_block(&self, index: usize) -> bool {
        self.pieces[index].is("{") && (self.depths[index] == 0 || self.pieces[index + 1].is("call"))
    }

    fn open_blocks(&mut self) {
        for (index, piece) in self.pieces.iter().enumerate() {
            if let Some(opener) = self.parents[index].filter(|opener| self.is_block(*opener))
                && (index == opener + 1 || piece.begins_step || self.begins_clause(index))
            {
                self.break_before(index);
            }
        }
    }

    fn render(mut self) -> String {
        let mut text = String::new();
        let mut margins = vec![Margin::default()];
        let mut start = 0;
        while start < self.pieces.len() {
            let indent = self.indent(start, &mut margins);
            self.wrap(start, indent);
            if start > 0 {
                self.line_break(start, indent, &mut text);
            }
            loop {
                let piece = &self.pieces[start];
                text.push_str(piece.text);
                if piece.opens() {
                    margins.push(Margin { outer: indent, clause: indent });
                } else if piece.closes() {
                    margins.pop();
                }
                text.extend(piece.beside.into_iter().flat_map(|comment| [" ", comment]));
                start += 1;
                if self.breaks.get(start) != Some(&false) {
                    break;
                }
                text.push_str(self.space_before(start));
            }
        }
        text
    }

    fn indent(&self, start: usize, margins: &mut [Margin]) -> usize {
        let (piece, Some(margin)) = (&self.pieces[start], margins.last_mut()) else { return 0 };
        if start == 0 || piece.closes() {
            return margin.outer;
        }
        let previous = &self.pieces[start - 1];
        let in_block = self.parents[start].is_some_and(|opener| self.is_block(opener));
        let carries_on =
            self.is_joiner(start) || JOINERS.contains(&previous.fixed()) || (in_block && previous.is(","));
        if !carries_on {
            margin.clause = margin.outer + INDENT;
            return margin.clause;
        }
        margin.clause + INDENT
    }

    /// Ends the line, and writes the comments and the indentation that come before the piece.
    fn line_break(&self, index: usize, indent: usize, text: &mut String) {
        let piece = &self.pieces[index];
        let comment_indent = if piece.closes() { indent + INDENT } else { indent };
        let comments = piece.above.iter().map(|(has_gap, comment)| (*has_gap, comment_indent, *comment));
        let mut is_first = self.pieces[index - 1].opens();
        for (has_gap, indent, comment) in
            comments.chain([(piece.line_ends > 1 && !piece.closes(), indent, "")])
        {
            text.push_str(if has_gap && !is_first && self.keeps_gaps(index) { "\n\n" } else { "\n" });
            text.extend(std::iter::repeat_n(' ', indent));
            text.push_str(comment);
            is_first = false;
        }
    }

    /// A blank line may part clauses, steps, entries or comments, but not the halves of a condition.
    fn keeps_gaps(&self, index: usize) -> bool {
        self.depths[index] > 0 && !self.is_joiner(index)
    }

    /// If the line from `start` is too long, ends it at the loosest joint that fits, or else the first.
    fn wrap(&mut self, start: usize, indent: usize) {
        let mut width = indent + self.pieces[start].text.chars().count();
        let mut best: Option<(usize, (usize, usize))> = None;
        for index in (start + 1..self.pieces.len()).take_while(|index| !self.breaks[*index]) {
            if let Some(rank) = self.joint(index).map(|tightness| (self.depths[index], tightness))
                && best.is_none_or(|(_, least)| rank <= least)
            {
                best = Some((index, rank));
            }
            width += self.space_before(index).len() + self.pieces[index].text.chars().count();
            if width > WIDTH && best.is_some() {
                break;
            }
        }
        let Some((index, _)) = best.filter(|_| width > WIDTH) else { return };
        // A list that takes several lines starts on a new one.
        let list = self.parents[index].filter(|opener| *opener >= start && !self.pieces[*opener].is("("));
        self.break_before(list.map_or(index, |opener| opener + 1));
    }

    /// How tightly the piece is bound to the one before, if a long line may be broken there.
    fn joint(&self, index: usize) -> Option<usize> {
        let piece = &self.pieces[index];
        match piece.fixed() {
            "require" | "where" | "->" => Some(0),
            "implies" => Some(1),
            "or" => Some(2),
            "and" if self.is_joiner(index) => Some(3),
            "+" | "|" => Some(5),
            _ => (self.pieces[index - 1].is(",") && !piece.closes()).then_some(4),
        }
    }

    fn is_joiner(&self, index: usize) -> bool {
        JOINERS.contains(&self.pieces[index].fixed()) && !self.is_sign(index) && !self.ends_between(index)
    }

    fn is_sign(&self, index: usize) -> bool {
        self.pieces[index].is("-") && !self.pieces[index - 1].ends_value()
    }

    /// The `and` of `w between a and b`.
    fn ends_between(&self, index: usize) -> bool {
        let mut earlier = self.pieces[..index].iter().rev().map(Piece::fixed);
        self.pieces[index].is("and") && earlier.find(|word| !matches!(*word, "" | ".")) == Some("between")
    }

    fn space_before(&self, index: usize) -> &'static str {
        let (previous, piece) = (&self.pieces[index - 1], &self.pieces[index]);
        let is_tight = match (previous.fixed(), piece.fixed()) {
            ("(" | "[" | ".", _) | (_, ")" | "]" | "," | ":" | ".") | ("{", "}") => true,
            ("", "(") => true,
            _ => self.is_sign(index - 1),
        };
        if is_tight { "" } else { " " }
    }
}

impl Piece<'_> {
    fn opens(&self) -> bool {
        self.token.nesting() > 0
    }

    fn closes(&self) -> bool {
        self.token.nesting() < 0
    }

    fn ends_value(&self) -> bool {
        self.closes() || matches!(self.fixed(), "" | "true" | "false" | "null")
    }
}
