//! The ways through a turn of a loop, or through an `if`, with no jump in them.
//!
//! ```text
//! a;   if c { continue }   b
//! ```
//! becomes
//! ```text
//! a;   if c { } else { b }
//! ```
//! If both sides of an `if` that has a jump in it can reach its end, what follows is on both.

use super::blocks::{Block, Item, Join};
use crate::array_ir::{Commit, Graph, NodeId, Op};

pub struct Path<'b> {
    pub stages: Vec<Stage<'b>>,
    pub end: End<'b>,
}

pub enum Stage<'b> {
    /// No jump leaves it.
    Item(&'b Item),
    /// On this path, `state` is `value`.
    Bind { state: NodeId, value: NodeId },
}

pub enum End<'b> {
    Commits(&'b [Commit]),
    Fork(NodeId, Box<[Path<'b>; 2]>),
}

/// A join that a path has yet to pass, and the block that goes on from there at some position.
type Rest<'b> = (&'b Join, &'b Block, usize);

impl<'b> Path<'b> {
    /// The ways through `block` from the item at `start` on.
    pub fn of_block(graph: &Graph, block: &'b Block, start: usize) -> Path<'b> {
        Path::new(graph, Vec::new(), block, start, &[])
    }

    /// The ways through a branch, or through a loop that does not repeat.
    pub fn of_item(graph: &Graph, item: &'b Item) -> Path<'b> {
        match item {
            Item::Branch { condition, sides, .. } => {
                let sides = sides.each_ref().map(|side| Path::of_block(graph, side, 0));
                Path { stages: Vec::new(), end: End::Fork(*condition, Box::new(sides)) }
            }
            Item::Loop(once) => Path::new(graph, bind(graph, &once.head, &once.entry), &once.body, 0, &[]),
            Item::Node(_) | Item::Output(_) | Item::Exit { .. } => unreachable!("it has no join"),
        }
    }

    fn new(graph: &Graph, mut stages: Vec<Stage<'b>>, block: &'b Block, start: usize, rest: &[Rest<'b>]) -> Path<'b> {
        for (position, item) in block.items.iter().enumerate().skip(start) {
            let follow = |block, start, rest: &[Rest<'b>]| Path::new(graph, Vec::new(), block, start, rest);
            let (condition, sides) = match item {
                Item::Exit { condition, side } => {
                    (condition, [follow(side, 0, &[]), follow(block, position + 1, rest)])
                }
                Item::Branch { condition, sides, join } if !item.escapes().is_empty() => {
                    let rest = [rest, &[(join, block, position + 1)]].concat();
                    (condition, sides.each_ref().map(|side| follow(side, 0, &rest)))
                }
                Item::Node(_) | Item::Output(_) | Item::Branch { .. } | Item::Loop(_) => {
                    stages.push(Stage::Item(item));
                    continue;
                }
            };
            return Path { stages, end: End::Fork(*condition, Box::new(sides)) };
        }
        // After an `if` whose sides all jump, no path gets this far.
        match rest.split_last().filter(|_| block.jump.is_none()) {
            Some((&(join, outer, start), rest)) => {
                stages.extend(bind(graph, join, &block.commits));
                Path::new(graph, stages, outer, start, rest)
            }
            None => Path { stages, end: End::Commits(&block.commits) },
        }
    }

    /// Calls `visit` on this path and on all that it forks into.
    pub fn walk(&self, visit: &mut impl FnMut(&Path<'b>)) {
        visit(self);
        if let End::Fork(_, sides) = &self.end {
            sides.iter().for_each(|side| side.walk(visit));
        }
    }
}

fn bind<'b>(graph: &Graph, join: &Join, commits: &[Commit]) -> Vec<Stage<'b>> {
    let stage = |&state: &NodeId| {
        let commit = commits.iter().find(|commit| graph[state].op == Op::State(commit.storage))?;
        Some(Stage::Bind { state, value: commit.value })
    };
    join.states.iter().filter_map(stage).collect()
}
