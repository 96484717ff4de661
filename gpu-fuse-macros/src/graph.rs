//! The one node type that every stage shares.
//!
//! An array is a function of its index, so a view is only an index map. Planning rewrites arrays into scalar
//! expressions over loop indices, which live in the same graph.

use crate::ops::{Prim, Reducer};
use crate::types::Ty;
use std::collections::HashMap;
use std::fmt;
use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub usize);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    /// Of any type: `zeros` of floats and `false` are both `Int(0)`.
    Int(i128),
    /// Kept as written, so that it is rounded only once.
    Float(String),
}

/// How a view indexes one axis of its source. Each pick has two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    /// Follows this axis of the view. The operands are the start and the step, both known to the host.
    Along(usize),
    /// The operands are the index and whether it is in range: scalars, or arrays of the view's shape.
    At,
}

/// A pick with its two operands.
pub type Picked = (Pick, Id, Id);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Literal(Literal),
    /// The extent of an axis from `_keepdim` or `insert_axis`: a 1 that stretches.
    Unit,
    /// Ordinary Rust. The operands are the host values that it names.
    Leaf(usize),
    /// A leaf, as a number.
    Number,
    Extent {
        param: usize,
        axis: usize,
    },
    /// Operands of this and the next three are scalars, or have the node's shape.
    Apply(Prim),
    /// To the type of arithmetic on the node's type.
    Cast,
    /// To the node's type itself, so to half precision if that is what it is.
    Round,
    Select,
    /// What a storage holds when the node's region begins.
    State(usize),
    /// The row-major position of each element.
    Position,
    /// The operands are the source, then those of the picks.
    View(Vec<Pick>),
    /// Drops the axes whose bits are set.
    Reduce(Reducer, u8),
    /// An array with a window replaced. The operands are the array, the new contents, then those of the picks.
    Update(Vec<Pick>),
    /// The operands are the values and the offsets.
    SegmentSum,
    CumSum,

    // Only planning makes the rest.
    /// The operands are the access's computed indices, then a guard if the access may be out of range.
    Load {
        access: usize,
        guarded: bool,
    },
    /// A reduction over a sweep at `depth`. The operands are the value and, if it is needed, its position.
    Fold {
        reducer: Reducer,
        depth: usize,
        space: usize,
        /// The inner space of a total that is swept as rows. It counts even if the value does not vary along it.
        columns: Option<usize>,
    },
    /// The sum of the operand from offset `i` to offset `i + 1`, where `i` is the outermost index. `offsets` is an
    /// access over a space that is one longer.
    Segment {
        offsets: usize,
        space: usize,
    },
    /// The sum of the operand up to the outermost index.
    Prefix {
        space: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub args: Vec<Id>,
    pub ty: Ty,
    /// Extents are host values, and those known to be equal are one node.
    pub shape: Vec<Id>,
    /// The stretch of straight-line code that it belongs to.
    pub region: usize,
}

impl Node {
    /// The picks of a view or an update.
    pub fn picks(&self) -> Vec<Picked> {
        let (Op::View(picks) | Op::Update(picks)) = &self.op else { return Vec::new() };
        let operands = self.args[self.args.len() - 2 * picks.len()..].chunks(2);
        picks.iter().zip(operands).map(|(&pick, pair)| (pick, pair[0], pair[1])).collect()
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(self.op, Op::Apply(_) | Op::Cast | Op::Round | Op::Select)
    }
}

/// Operands come before their users.
#[derive(Clone)]
pub struct Graph {
    /// Each with whether the host computes it.
    nodes: Vec<(Node, bool)>,
    interned: HashMap<Node, Id>,
}

impl Graph {
    pub const ZERO: Id = Id(0);
    pub const ONE: Id = Id(1);
    pub const UNIT: Id = Id(2);
    pub const TRUE: Id = Id(3);

    pub fn new() -> Graph {
        let mut graph = Graph { nodes: Vec::new(), interned: HashMap::new() };
        graph.integer(0, Ty::Usize);
        graph.integer(1, Ty::Usize);
        graph.scalar(Op::Unit, Vec::new(), Ty::Usize);
        graph.integer(1, Ty::Bool);
        graph
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + ExactSizeIterator + use<> {
        (0..self.nodes.len()).map(Id)
    }

    /// Adds a node that has an identity of its own.
    pub fn push(&mut self, node: Node) -> Id {
        let on_host = self.is_for_host(&node);
        self.nodes.push((node, on_host));
        Id(self.nodes.len() - 1)
    }

    /// Adds a node, unless there is an equal one.
    pub fn intern(&mut self, node: Node) -> Id {
        if let Some(&id) = self.interned.get(&node) {
            return id;
        }
        let id = self.push(node.clone());
        self.interned.insert(node, id);
        id
    }

    /// Whether the node is a scalar that is known before the launch.
    pub fn is_for_host(&self, node: &Node) -> bool {
        match node.op {
            _ if !node.shape.is_empty() => false,
            Op::Literal(_) | Op::Unit | Op::Leaf(_) | Op::Number | Op::Extent { .. } => true,
            _ => node.is_elementwise() && node.args.iter().all(|&arg| self.on_host(arg)),
        }
    }

    pub fn on_host(&self, id: Id) -> bool {
        self.nodes[id.0].1
    }

    pub fn rank(&self, id: Id) -> usize {
        self[id].shape.len()
    }

    pub fn set_type(&mut self, id: Id, ty: Ty) {
        self.nodes[id.0].0.ty = ty;
    }

    pub fn as_integer(&self, id: Id) -> Option<i128> {
        match self[id].op {
            Op::Literal(Literal::Int(value)) => Some(value),
            Op::Unit => Some(1),
            _ => None,
        }
    }

    /// Interns a scalar that belongs to no region in particular.
    pub fn scalar(&mut self, op: Op, args: Vec<Id>, ty: Ty) -> Id {
        self.intern(Node { op, args, ty, shape: Vec::new(), region: 0 })
    }

    pub fn integer(&mut self, value: i128, ty: Ty) -> Id {
        self.scalar(Op::Literal(Literal::Int(value)), Vec::new(), ty)
    }

    /// Wrapping arithmetic and logic on scalar indices, without the steps that change nothing.
    pub fn calculate(&mut self, prim: Prim, a: Id, b: Id) -> Id {
        let ty = if prim.comparison().is_some() { Ty::Bool } else { self[a].ty };
        match (prim, self.as_integer(a), self.as_integer(b)) {
            (Prim::Add | Prim::Sub, _, Some(0)) | (Prim::Mul | Prim::And, _, Some(1)) | (Prim::Mul, Some(0), _) => a,
            (Prim::Add, Some(0), _) | (Prim::Mul | Prim::And, Some(1), _) | (Prim::Mul, _, Some(0)) => b,
            (Prim::Min | Prim::And, ..) if a == b => a,
            (Prim::Add, Some(x), Some(y)) => self.integer((x as u64).wrapping_add(y as u64).into(), ty),
            (Prim::Sub, Some(x), Some(y)) => self.integer((x as u64).wrapping_sub(y as u64).into(), ty),
            _ => self.scalar(Op::Apply(prim), vec![a, b], ty),
        }
    }

    /// Every node reachable from `roots` through nodes that `enter` accepts, each once, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>, mut enter: impl FnMut(Id) -> bool) -> Vec<Id> {
        let mut found = std::collections::BTreeSet::new();
        let mut pending: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if found.insert(id) && enter(id) {
                pending.extend(&self[id].args);
            }
        }
        found.into_iter().collect()
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0].0
    }
}
