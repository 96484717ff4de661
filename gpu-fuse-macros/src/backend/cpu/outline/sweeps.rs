//! The choices for a sweep: whether it has the lanes, how many, and what its rows remember.

use super::loads::streams;
use super::plain::plain_version;
use super::{Block, Collected, Item, Outliner, Reuse, Shared, Tiles};
use crate::backend::collective::Call;
use crate::backend::lanes::Nesting;
use crate::contract::{DomainKind, MAX_LANES};
use crate::loop_ir::{DomainId, ExprId, Stmt, Sweep, has_loop, walk};
use std::collections::BTreeMap;

/// The most lanes that all of a nest's buffers may have together, to stay in the first cache.
const MOST_BUFFERED: usize = 6144;
/// Each value that a row remembers takes stack and cache.
const MOST_REUSED: usize = 4;
/// Deeper sweeps never have the lanes.
const DEEPEST_LANES: usize = 2;
/// The terms of a folded block.
const FOLDED_TERMS: usize = 4;
/// More would not have their accumulators in registers.
const MOST_FOLDS_ALONG_ROWS: usize = 2;

/// The length of a block, in a version of a nest that has so many buffers.
pub fn lanes_per_block(buffers: usize) -> usize {
    1 << (MOST_BUFFERED / buffers.max(1)).clamp(16, MAX_LANES).ilog2()
}

/// How many sweeps deep `body` goes.
fn height(body: &[Stmt]) -> usize {
    let within = |stmt: &Stmt| stmt.bodies().iter().map(|body| height(body)).max().unwrap_or(0);
    body.iter().map(|stmt| within(stmt) + usize::from(stmt.as_sweep().is_some())).max().unwrap_or(0)
}

impl Outliner {
    pub(super) fn sweep<'a>(&mut self, at: &Nesting<'a>, sweep: &'a Sweep) -> Item<'a> {
        if at.path.is_empty() {
            let is_collective = at.plan.kind(sweep.domain).as_collective().is_some();
            return if is_collective { Outliner::collective(at, sweep) } else { self.nest(at, sweep) };
        }
        if self.is_plain {
            return Item::Plain(self.plain(at, sweep));
        }
        if at.lanes.is_some() {
            if let Some(tile) = self.tile(&at.enter(sweep.domain, false), sweep) {
                self.tiles += 1;
                self.must_go_across |= tile.unroll < FOLDED_TERMS || tile.feeds.len() > MOST_FOLDS_ALONG_ROWS;
                return Item::Tiled(tile);
            }
            self.must_go_across |= height(&sweep.body) == 0;
            return Item::PerLane {
                sweep,
                columns: self.columns(&at.enter(sweep.domain, false), sweep),
                body: self.within(at, sweep, false),
            };
        }
        let fed =
            sweep.body.iter().filter_map(|stmt| if let Stmt::Feed { fold, .. } = stmt { Some(*fold) } else { None });
        Item::Shared(self.shared(at, sweep, fed.collect()))
    }

    fn collective<'a>(at: &Nesting<'a>, sweep: &'a Sweep) -> Item<'a> {
        let mut outliner = Outliner { touches: at.graph.touches(&sweep.body).collect(), ..Outliner::default() };
        let (call, inside) = (Call::of(at, sweep), at.enter(sweep.domain, false));
        let values = (block(&inside, call.values), outliner.within(&inside, call.values, true));
        let body = if call.target.is_some() { Vec::new() } else { outliner.within(at, sweep, true) };
        Item::Collective(Collected { call, values, results: (block(at, sweep), body) })
    }

    fn shared<'a>(&mut self, at: &Nesting<'a>, sweep: &'a Sweep, fed: Vec<ExprId>) -> Shared<'a> {
        let has_lanes = at.path.len() == self.lane_depth || height(&sweep.body) == 0;
        let reused = if at.path.is_empty() && self.lane_depth == 1 { reused(at, sweep) } else { Vec::new() };
        self.reused.extend(reused.iter().map(|&id| (id, Reuse::First)));
        // A reducer takes a mere load faster by itself.
        let tile = has_lanes.then(|| self.tile(&at.enter(sweep.domain, true), sweep)).flatten();
        let (block, body) = match tile.filter(|tile| !tile.maps.is_empty() && tile.unroll >= FOLDED_TERMS) {
            Some(tile) => (Block::Folded, vec![Item::Folded(tile)]),
            None if !has_lanes => (Block::One, self.within(at, sweep, false)),
            None => {
                let tiles = self.tiles;
                let mut body = self.within(at, sweep, true);
                if at.path.is_empty() {
                    mark_tall(sweep, &mut body);
                }
                (if self.tiles > tiles { Block::Tiled } else { block(at, sweep) }, body)
            }
        };
        Shared {
            sweep,
            fed,
            block,
            reused,
            tiles: match self.tiles {
                0 => Tiles::None,
                _ if self.must_go_across => Tiles::Across,
                _ => Tiles::EitherWay,
            },
            body,
        }
    }

    pub(super) fn within<'a>(&mut self, at: &Nesting<'a>, sweep: &'a Sweep, takes_lanes: bool) -> Vec<Item<'a>> {
        let own = if takes_lanes { streams(at.plan, sweep) } else { Vec::new() };
        let outer = std::mem::replace(&mut self.streams, own);
        let body = self.body(&at.enter(sweep.domain, takes_lanes), &sweep.body);
        self.streams = outer;
        body
    }

    fn nest<'a>(&mut self, at: &Nesting<'a>, sweep: &'a Sweep) -> Item<'a> {
        let deepest =
            if at.plan.kind(sweep.domain) == DomainKind::Rows { height(&sweep.body).min(DEEPEST_LANES) } else { 0 };
        let repeats = has_loop(&sweep.body);
        let read = |(stmt, _): (&Stmt, _)| if let Stmt::Read { id, .. } = *stmt { Some(id) } else { None };
        let version = |lane_depth| {
            let mut outliner = Outliner {
                lane_depth,
                repeats,
                touches: at.graph.touches(&sweep.body).collect(),
                carried: walk(&sweep.body).filter_map(read).collect(),
                ..Outliner::default()
            };
            outliner.shared(at, sweep, sweep.folds.clone())
        };
        let (versions, is_in_loop) = ((0..=deepest).map(version).collect(), self.is_in_loop);
        Item::Nest { sweep, versions, plain: plain_version(at, sweep, is_in_loop), is_in_loop }
    }
}

/// Marks the tile in the `body` of an outermost sweep, if threads could share that in place of the sweep. It must be
/// nearly all the work, have extents that a call knows, and feed only folds of its own.
fn mark_tall(sweep: &Sweep, body: &mut [Item]) {
    let is_alone = walk(&sweep.body).filter_map(|(stmt, _)| stmt.as_sweep()).count() == 1 && !has_loop(&sweep.body);
    for item in body {
        if let Item::Tiled(tile) = item {
            let is_fixed = sweep.lengths.is_empty() && tile.sweep.lengths.is_empty();
            tile.may_be_tall = is_alone && is_fixed && tile.feeds.iter().all(|(it, _)| tile.sweep.folds.contains(it));
        }
    }
}

/// The block of a sweep that has the lanes.
fn block(at: &Nesting, sweep: &Sweep) -> Block {
    // A row does best whole, as its reductions are finished at the end of each block.
    let is_row = at.plan.kind(sweep.domain) == DomainKind::Inner;
    let is_nested =
        |(stmt, _): (&Stmt, _)| stmt.as_sweep().is_some_and(|it| at.plan.kind(it.domain) != DomainKind::Values);
    if walk(&sweep.body).any(is_nested) || has_loop(&sweep.body) {
        Block::Nested
    } else if is_row || streams(at.plan, sweep).is_empty() {
        Block::Full
    } else {
        Block::Prefetched
    }
}

/// The costly values that several passes over a row compute.
fn reused(at: &Nesting, rows: &Sweep) -> Vec<ExprId> {
    let mut computed_in = BTreeMap::<ExprId, Vec<Option<DomainId>>>::new();
    for (stmt, domain) in walk(&rows.body) {
        if let Some(id) = stmt.as_let().filter(|&id| at.graph[id].op.as_prim().is_some_and(|prim| prim.is_costly())) {
            computed_in.entry(id).or_default().push(domain);
        }
    }
    // Passes of another domain have another length.
    let is_shared = |domains: &[Option<DomainId>]| {
        let [first @ Some(domain), _, ..] = *domains else { return false };
        at.plan.domains[domain].parent == Some(rows.domain) && domains.iter().all(|&other| other == first)
    };
    computed_in.into_iter().filter(|(_, domains)| is_shared(domains)).map(|(id, _)| id).take(MOST_REUSED).collect()
}
