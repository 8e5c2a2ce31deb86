//! Undo and redo for a text whose file may change outside the editor.

use super::merge::{Side, merge};

/// An earlier or a later text.
struct Step {
    text: String,
    /// How many of the outside changes it has in it.
    has_seen: usize,
}

#[derive(Default)]
pub(super) struct History {
    undo: Vec<Step>,
    redo: Vec<Step>,
    /// The file before and after each change from outside. No step takes these back.
    outside: Vec<[String; 2]>,
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Undo,
    Redo,
}

impl History {
    /// Notes the text that an edit replaces.
    pub(super) fn record(&mut self, text: String) {
        let has_seen = self.outside.len();
        self.undo.push(Step { text, has_seen });
        self.redo.clear();
    }

    pub(super) fn record_outside(&mut self, before: String, after: String) {
        let mut steps = self.undo.iter().chain(&self.redo);
        let is_seen = steps.any(|step| step.has_seen == self.outside.len());
        match self.outside.last_mut() {
            // Changes in a row become one, so that a half-typed state between them does no harm.
            Some(last) if !is_seen && last[1] == before => last[1] = after,
            _ if self.undo.is_empty() && self.redo.is_empty() => {}
            _ => self.outside.push([before, after]),
        }
    }

    pub(super) fn can_go(&self, direction: Direction) -> bool {
        match direction {
            Direction::Undo => !self.undo.is_empty(),
            Direction::Redo => !self.redo.is_empty(),
        }
    }

    /// Changes `text` to the next step in that direction.
    pub(super) fn go(&mut self, direction: Direction, text: &mut String) {
        let (from, to) = match direction {
            Direction::Undo => (&mut self.undo, &mut self.redo),
            Direction::Redo => (&mut self.redo, &mut self.undo),
        };
        let Some(step) = from.pop() else { return };
        let unseen = self.outside[step.has_seen..].iter();
        let caught_up = unseen.fold(step.text, |text, [before, after]| {
            merge(before, &text, after, Side::Mine).map_or(text, |merge| merge.text)
        });
        to.push(Step {
            text: std::mem::replace(text, caught_up),
            has_seen: self.outside.len(),
        });
    }
}
