//! Chooses which axes of an array are its rows, so that a reduction along the others is computed once for each.

use crate::graph::{Graph, Id, Op, Pick};
use std::collections::BTreeSet;

/// For each node and each axis reduction within it, the node's axes that the reduction's result varies with.
pub struct Rows(Vec<BTreeSet<u8>>);

fn members(set: u8) -> impl Iterator<Item = usize> {
    (0..8).filter(move |axis| set >> axis & 1 == 1)
}

impl Rows {
    pub fn of(graph: &Graph) -> Rows {
        let mut all: Vec<BTreeSet<u8>> = Vec::new();
        for id in graph.ids() {
            let node = &graph[id];
            let of = |arg: Id| all[arg.0].iter().copied();
            let sets = match node.op {
                _ if node.shape.is_empty() => BTreeSet::new(),
                Op::Reduce(_, axes) => {
                    let moved =
                        |set: u8, axis: usize| set | 1 << members(!axes).take_while(|&kept| kept < axis).count();
                    let inner = of(node.args[0]).filter(|set| set & axes == 0).map(|set| members(set).fold(0, moved));
                    inner.chain([(1 << node.shape.len()) - 1]).collect()
                }
                Op::View(_) => {
                    let picks = node.picks();
                    let moved = |set: u8, axis: usize| match picks[axis] {
                        (Pick::Along(own), ..) => Some(set | 1 << own),
                        (Pick::At, index, _) => (graph.rank(index) == 0).then_some(set),
                    };
                    of(node.args[0]).filter_map(|set| members(set).try_fold(0, moved)).collect()
                }
                _ if node.is_elementwise() => node.args.iter().flat_map(|&arg| of(arg)).collect(),
                _ => BTreeSet::new(),
            };
            all.push(sets);
        }
        Rows(all)
    }

    /// The part of `axes` to sweep outermost, or none if they make one flat sweep.
    pub fn choose(&self, id: Id, shape: &[Id], axes: u8) -> u8 {
        let real = members(axes).filter(|&axis| shape[axis] != Graph::UNIT).fold(0, |set, axis| set | 1 << axis);
        let proper = self.0[id.0].iter().map(|set| set & real).filter(|&set| set != 0 && set != real);
        // With the last axis inside, rows are contiguous.
        proper.max_by_key(|&set| (set < real & !set, set.count_ones())).unwrap_or(0)
    }
}
