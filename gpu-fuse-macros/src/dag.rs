//! A directed acyclic graph in which equal nodes can be one. Both IRs keep their values in one.

use index_vec::{Idx, IndexVec};
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::ops::{Index, IndexMut};

/// Declares id types. `{}` prints an id's number, and `{:?}` prints it as the IR does.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $format:literal;)*) => {$(
        index_vec::define_index_type! {
            $(#[$doc])*
            pub struct $name = usize;
            DISABLE_MAX_INDEX_CHECK = true;
            DISPLAY_FORMAT = "{}";
            DEBUG_FORMAT = $format;
        }
    )*};
}
pub(crate) use ids;

/// The id of `item` in `table`, to which it is added if it is not there.
pub fn find_or_push<I: Idx, T: PartialEq>(table: &mut IndexVec<I, T>, item: T) -> I {
    table.position(|known| *known == item).unwrap_or_else(|| table.push(item))
}

pub trait HasOperands<I> {
    fn operands(&self) -> Vec<I>;
}

/// A node's operands have smaller ids than it has, so the order of ids is an order of evaluation.
#[derive(Clone)]
pub struct Dag<I, N> {
    /// Each node with its operands, which passes ask for far more often than nodes are made.
    nodes: Vec<(N, Vec<I>)>,
    interned: HashMap<N, I>,
}

impl<I: Idx, N: HasOperands<I> + Clone + Eq + Hash> Dag<I, N> {
    pub fn new() -> Self {
        Dag { nodes: Vec::new(), interned: HashMap::new() }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + use<I, N> {
        (0..self.nodes.len()).map(I::from_usize)
    }

    /// Adds a node that stays apart from any equal one.
    pub fn push(&mut self, node: N) -> I {
        let operands = node.operands();
        self.nodes.push((node, operands));
        I::from_usize(self.nodes.len() - 1)
    }

    /// Adds a node, unless an equal one has been interned.
    pub fn intern(&mut self, node: N) -> I {
        if let Some(&id) = self.interned.get(&node) {
            return id;
        }
        let id = self.push(node.clone());
        self.interned.insert(node, id);
        id
    }

    /// Gives the node operands that it cannot list by itself.
    pub fn add_operands(&mut self, id: I, more: impl IntoIterator<Item = I>) {
        self.nodes[id.index()].1.extend(more);
    }

    /// The interned node that equals `node`.
    pub fn find(&self, node: &N) -> Option<I> {
        self.interned.get(node).copied()
    }

    pub fn operands(&self, id: I) -> &[I] {
        &self.nodes[id.index()].1
    }

    /// Every node that `roots` lead to, in order of id. The operands of a node count only if `enter` accepts it.
    pub fn reachable(&self, roots: impl IntoIterator<Item = I>, mut enter: impl FnMut(I) -> bool) -> Vec<I> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<I> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if found.insert(id.index()) && enter(id) {
                pending.extend_from_slice(self.operands(id));
            }
        }
        found.into_iter().map(I::from_usize).collect()
    }
}

impl<I: Idx, N> Index<I> for Dag<I, N> {
    type Output = N;

    fn index(&self, id: I) -> &N {
        &self.nodes[id.index()].0
    }
}

/// For changes that leave the node's operands as they are.
impl<I: Idx, N> IndexMut<I> for Dag<I, N> {
    fn index_mut(&mut self, id: I) -> &mut N {
        &mut self.nodes[id.index()].0
    }
}
