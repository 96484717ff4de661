//! The CPU's choices: which sweep of a nest has the lanes, how each load reaches memory, where each value is written,
//! and what a row remembers.

mod blocks;
mod loads;
mod masks;
mod plain;
mod sweeps;
mod tiles;

pub use masks::Test;
pub use sweeps::lanes_per_block;

use crate::array_ir::LoopId;
use crate::backend::collective::Call;
use crate::backend::lanes::{LaneLoop, Nesting};
use crate::loop_ir::{ExprId, Plan, Stmt, Sweep, Touch};
use std::collections::BTreeMap;

pub enum Item<'a> {
    /// A statement that has no body and leaves nothing to choose.
    Simple(&'a Stmt),
    If {
        condition: ExprId,
        sides: [Vec<Item<'a>>; 2],
    },
    Loop {
        label: LoopId,
        body: Vec<Item<'a>>,
    },
    Scope(Vec<Item<'a>>),
    /// An outermost sweep. Which sweep of the nest should have the lanes depends on extents and strides, so there is a
    /// version for each depth, and a call chooses. The `plain` version has no lanes at all.
    Nest {
        sweep: &'a Sweep,
        versions: Vec<Shared<'a>>,
        plain: Option<Plain<'a>>,
        is_in_loop: bool,
    },
    /// An inner sweep that no lanes are round.
    Shared(Shared<'a>),
    /// An inner sweep of the plain version.
    Plain(Plain<'a>),
    /// An inner sweep with lanes round it. It takes one element at a time, and each lane has accumulators of its own.
    PerLane {
        sweep: &'a Sweep,
        columns: Vec<Column>,
        body: Vec<Item<'a>>,
    },
    /// Such a sweep, some terms at a time.
    Tiled(Tile<'a>),
    /// All the body of a sweep whose blocks are folded.
    Folded(Tile<'a>),
    /// A sweep over a collective's results.
    Collective(Collected<'a>),
    /// Within that, the place where they arrive.
    Results {
        id: ExprId,
        target: Option<Target>,
    },
    /// Asks early for one of `parts` of the block that `load` will read next.
    Prefetch {
        load: ExprId,
        part: usize,
        parts: usize,
    },
    /// A load that differs from lane to lane.
    Load {
        id: ExprId,
        method: Method,
    },
    /// A mask that is true where all the tests hold.
    Mask {
        id: ExprId,
        tests: Vec<Test>,
    },
    /// A costly function of a whole block.
    Costly {
        id: ExprId,
        target: Option<Target>,
        reuse: Option<Reuse>,
    },
    /// A loop over the lanes.
    Each {
        each: LaneLoop<'a>,
        /// Its operands that are such masks. It has a second form for the blocks in which they are all true.
        masks: Vec<ExprId>,
        targets: Targets,
    },
}

impl Item<'_> {
    /// The loads, stores, feeds and arithmetic that it does for each lane, without those of the bodies within it.
    pub fn operations(&self) -> usize {
        match self {
            Item::Each { each, .. } => each.stmts.iter().filter_map(|stmt| stmt.as_let()).count(),
            Item::Simple(stmt) => matches!(stmt, Stmt::Store { .. } | Stmt::Feed { .. }).into(),
            Item::Load { .. } | Item::Mask { .. } | Item::Costly { .. } => 1,
            Item::If { .. }
            | Item::Loop { .. }
            | Item::Scope(_)
            | Item::Nest { .. }
            | Item::Shared(_)
            | Item::Plain(_) => 0,
            Item::PerLane { .. } | Item::Tiled(_) | Item::Folded(_) | Item::Prefetch { .. } => 0,
            Item::Collective(_) | Item::Results { .. } => 0,
        }
    }
}

/// A sweep that threads may share.
pub struct Shared<'a> {
    pub sweep: &'a Sweep,
    /// The folds that its body feeds: its own, and those of sweeps round it.
    pub fed: Vec<ExprId>,
    pub block: Block,
    /// The costly values that one pass over a row leaves to the next.
    pub reused: Vec<ExprId>,
    /// What the lanes, its own or those of a sweep within it, go to.
    pub tiles: Tiles,
    pub body: Vec<Item<'a>>,
}

/// A sweep of the plain version. Its `body` takes the elements that `groups` leave.
pub struct Plain<'a> {
    pub sweep: &'a Sweep,
    pub groups: Option<Groups>,
    pub body: Vec<Item<'a>>,
}

/// A plain loop's body, for a few neighbours at once.
#[derive(Default)]
pub struct Groups {
    pub loads: Vec<(ExprId, Step)>,
    pub maps: Vec<ExprId>,
    /// Each place with its value.
    pub stores: Vec<(ExprId, Step, ExprId)>,
    /// Each fold with its value.
    pub feeds: Vec<(ExprId, ExprId)>,
}

impl Groups {
    /// The loads, and then the places.
    pub fn touched(&self) -> impl Iterator<Item = (ExprId, Step)> {
        self.loads.iter().copied().chain(self.stores.iter().map(|&(place, step, _)| (place, step)))
    }
}

/// How far apart the elements of a group are in a row-major array. A call with other strides takes no groups.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    None,
    One,
    /// As far as the call's stride says.
    Stride,
}

/// A collective, with the block and the body of each of its two sweeps. Both have lanes.
pub struct Collected<'a> {
    pub call: Call<'a>,
    pub values: (Block, Vec<Item<'a>>),
    pub results: (Block, Vec<Item<'a>>),
}

/// The runtime has the same type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tiles {
    None,
    /// Some sweeps are `Tiled`.
    Across,
    /// All the innermost ones are, and are small enough to be compiled for going along rows too.
    EitherWay,
}

/// A sweep that loads, computes and reduces in one loop.
pub struct Tile<'a> {
    pub sweep: &'a Sweep,
    pub loads: Vec<(ExprId, Operand)>,
    pub maps: Vec<ExprId>,
    /// Each fold with its value.
    pub feeds: Vec<(ExprId, ExprId)>,
    /// How many terms the loop takes at once.
    pub unroll: usize,
    /// It is all that an outermost sweep has within it, so threads may share its terms if the nest is tall.
    pub may_be_tall: bool,
}

/// A load or a store of a `PerLane` sweep that may be transposed, some columns at a time. A copy `may_be_kept` if no
/// store can change it.
#[derive(Clone, Copy)]
pub struct Column {
    pub touch: Touch,
    pub may_be_kept: bool,
}

/// What a load is to a tile.
#[derive(Clone, Copy)]
pub enum Operand {
    /// The same position for all lanes.
    Position,
    /// The same element for all lanes.
    Uniform,
    /// It `may_be_broadcast` if it lacks their last axis, and a copy `may_be_kept` if no store can change it.
    Lanes { may_be_broadcast: bool, may_be_kept: bool },
}

/// How many elements a sweep takes at once.
#[derive(Clone, Copy, PartialEq)]
pub enum Block {
    /// It does not have the lanes.
    One,
    /// As many as its buffers hold.
    Full,
    /// As many as are worth prefetching at once.
    Prefetched,
    /// As many as suit the sweeps within it.
    Nested,
    /// The same, where some of those are tiles.
    Tiled,
    /// A full block from each of several stretches of a row.
    Folded,
}

/// How a load gets a block's elements. A slice of memory `may_be_borrowed`, and not copied, if no store can change it.
pub enum Method {
    /// From `keys` as `usize`, where that is less than `extent`.
    Lookup {
        keys: ExprId,
        extent: ExprId,
    },
    Gather {
        may_be_borrowed: bool,
    },
    /// Each computed index that differs from lane to lane is a roll's.
    Rolled {
        rolls: Vec<Roll>,
        may_be_borrowed: bool,
    },
    Positions,
    Strided {
        may_be_borrowed: bool,
    },
}

/// The index `wrap(positions + ahead, extent)`, which multiplies the stride at `slot`.
pub struct Roll {
    pub slot: usize,
    pub positions: ExprId,
    pub ahead: ExprId,
    pub extent: ExprId,
}

/// The place of a store, in which its value is computed so that it need not be copied there.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Written(ExprId),
    /// The loop that computes the value is also all that uses this load of the place.
    Updated(ExprId),
}

/// The target of each value that has one.
pub type Targets = BTreeMap<ExprId, Target>;

#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    /// The value is computed here, and remembered.
    First,
    Again,
}

pub fn outline(plan: &Plan) -> Vec<Item<'_>> {
    Outliner::default().body(&Nesting::outermost(plan), &plan.body)
}

/// What is known of the version of a nest that is being outlined.
#[derive(Default)]
struct Outliner {
    /// The depth that is to have the lanes.
    lane_depth: usize,
    /// How many sweeps have been `Tiled`.
    tiles: usize,
    /// Some innermost sweep within lanes can only go across rows.
    must_go_across: bool,
    is_in_loop: bool,
    is_plain: bool,
    touches: Vec<Touch>,
    /// The values that it reads from variables. One may come out of an `if`, and leave its operands behind.
    carried: Vec<ExprId>,
    /// It has a loop within it.
    repeats: bool,
    /// The innermost open sweep's loads that prefetch.
    streams: Vec<ExprId>,
    /// The load of every `Prefetch` so far.
    prefetched: Vec<ExprId>,
    /// What the next computation of each reused value will be.
    reused: BTreeMap<ExprId, Reuse>,
}

impl Outliner {
    fn body<'a>(&mut self, at: &Nesting<'a>, body: &'a [Stmt]) -> Vec<Item<'a>> {
        if at.lanes.is_some() { self.on_block(at, body) } else { body.iter().map(|stmt| self.stmt(at, stmt)).collect() }
    }

    fn stmt<'a>(&mut self, at: &Nesting<'a>, stmt: &'a Stmt) -> Item<'a> {
        match stmt {
            Stmt::Sweep(sweep) => self.sweep(at, sweep),
            Stmt::If { condition, sides } => {
                // What a side remembers for its row may not be there after it.
                let side = |side: &'a Vec<Stmt>| {
                    let (before, items) = (self.reused.clone(), self.body(at, side));
                    self.reused = before;
                    items
                };
                Item::If { condition: *condition, sides: sides.each_ref().map(side) }
            }
            Stmt::Loop { label, body } => {
                let outer = std::mem::replace(&mut self.is_in_loop, true);
                let (before, body) = (self.reused.clone(), self.body(at, body));
                (self.is_in_loop, self.reused) = (outer, before);
                Item::Loop { label: *label, body }
            }
            Stmt::Solo(body) => Item::Scope(self.body(at, body)),
            Stmt::Let(_) | Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } => Item::Simple(stmt),
            Stmt::Store { .. }
            | Stmt::Feed { .. }
            | Stmt::Combine(_)
            | Stmt::Check(_)
            | Stmt::Agree(_)
            | Stmt::Barrier => Item::Simple(stmt),
            Stmt::TeamBarrier | Stmt::Jump(_) | Stmt::Report(_) | Stmt::Log(..) => Item::Simple(stmt),
        }
    }
}
