//! Replaces each gradient by the operations that compute it, in reverse mode.
//!
//! ```text
//! let v = variable(w);   let e = exp(v);   gradient(v, sum(e * x))
//! ```
//! becomes
//! ```text
//! let e = exp(w);   x * e
//! ```
//!
//! The *adjoint* of a value is the gradient of the output by that value. Only *active* values have one: those that
//! depend on a variable, and that the output depends on. The pass copies the program. Where it meets the gradient, it
//! goes back over what it has copied since the variable, and hands each node's adjoint on to its operands.
//!
//! What an `if` or a loop computes cannot be seen after it. So the way back has an `if` or a loop of its own, which
//! computes that again. For a loop it starts from what each turn has written to a *tape*.
//!
//! The result is a program like any other. So gradients nest, if the inner one is replaced first.

mod activity;
mod adjoints;
mod blocks;
mod collectives;
mod copy;
mod formulas;
mod mirror;
mod padding;
mod paths;
mod refusals;
mod reverse;
mod shifts;
mod tapes;
mod views;

pub use refusals::{Refusal, check_gradients};

use crate::array_ir::{Builder, LoopId, NodeId, Program, StorageId};
use activity::{Activity, Request};
use adjoints::Term;
use blocks::Block;
use index_vec::{IndexVec, index_vec};
use std::collections::{BTreeMap, HashMap};

/// The program must have passed [`check_gradients`].
pub fn differentiate(program: &mut Program) {
    while let Some(request) = Request::all(program).into_iter().next() {
        let (body, activity) = (Block::of(program), Activity::of(program, &request));
        let mut rewriter = Rewriter {
            old: program,
            request,
            activity,
            ir: Builder::in_place_of(program),
            copies: index_vec![None; program.graph.ids().len()],
            extents: HashMap::new(),
            copier: Default::default(),
            tapes: Default::default(),
            turns: HashMap::new(),
            terms: BTreeMap::new(),
            adjoint_storages: HashMap::new(),
        };
        rewriter.copy_host_values();
        rewriter.copy_block(&body);
        *program = Program { status: program.status, ..rewriter.ir.finish() };
    }
}

/// A program that is being rewritten to compute one gradient.
struct Rewriter<'a> {
    old: &'a Program,
    request: Request,
    activity: Activity,
    ir: Builder,
    /// The latest copy of each old node.
    copies: IndexVec<NodeId, Option<NodeId>>,
    /// Leads from a new extent towards the one that stands for all that equal it.
    extents: HashMap<NodeId, NodeId>,
    copier: copy::Copier,
    tapes: tapes::Tapes,
    /// The number of the current turn of each counted loop.
    turns: HashMap<LoopId, NodeId>,
    /// What has been added to the adjoint of each old node so far.
    terms: BTreeMap<NodeId, Vec<Term>>,
    /// The storages that carry adjoints through the innermost loop or `if` of the way back.
    adjoint_storages: HashMap<reverse::Owner, StorageId>,
}
