//! Sweeps: which of a nest has the lanes, which threads may share, and their accumulators.

use super::Printer;
use super::loops::Targets;
use crate::emit::put;
use crate::graph::{Id, Op};
use crate::plan::{Role, Stmt, Sweep};
use std::collections::BTreeMap;
use std::mem::replace;

/// The most lanes in a block, and the most that all of a sweep's buffers may have, to stay in the first cache.
const MAX_LANES: usize = 1024;
const MAX_BUFFERED: usize = 6144;
/// Each value that a row remembers takes stack and cache.
const MAX_REMEMBERED: usize = 4;
/// Deeper sweeps never get the lanes.
const MAX_LANE_DEPTH: usize = 2;

/// How many sweeps deep `body` goes.
fn height(body: &[Stmt]) -> usize {
    body.iter()
        .filter_map(|stmt| if let Stmt::Sweep(it) = stmt { Some(1 + height(&it.body)) } else { None })
        .max()
        .unwrap_or(0)
}

/// Nested pairs, which is how the runtime takes any number of accumulators.
fn pairs(items: impl DoubleEndedIterator<Item = String>) -> String {
    items.rfold("()".into(), |rest, item| format!("({item}, {rest})"))
}

impl Printer<'_> {
    fn reducer(&self, fold: Id) -> String {
        let node = &self.plan.code.graph[fold];
        let Op::Fold { reducer, .. } = node.op else { unreachable!("running sums have accumulators of their own") };
        format!("{reducer:?}<{}>", self.ty(node.args[0]))
    }

    /// An outermost sweep, in each of its versions.
    pub(super) fn nest(&mut self, sweep: &Sweep) {
        self.touches.clear();
        Stmt::walk(&sweep.body, None, &mut |stmt, _| self.touches.extend(stmt.touch(&self.plan.code)));
        let deepest =
            if self.plan.classes[sweep.class].role == Role::Rows { height(&sweep.body).min(MAX_LANE_DEPTH) } else { 0 };
        let choice = if deepest > 0 { format!("__frame.lane_depth({}, {deepest})", sweep.class) } else { "0".into() };
        put!(self, "let {} = match {choice} {{", pairs(sweep.folds.iter().map(|fold| format!("__r{fold}"))));
        for depth in 0..=deepest {
            (self.wanted, self.buffers, self.prefetched) = (depth, 0, Vec::new());
            put!(self, "{} => {{", if depth == deepest { "_".into() } else { depth.to_string() });
            self.shared(sweep, &sweep.folds);
            put!(self, "const B: usize = {};", 1 << (MAX_BUFFERED / self.buffers.max(1)).clamp(16, MAX_LANES).ilog2());
            put!(self, "__sums");
            put!(self, "}}");
        }
        put!(self, "}};");
    }

    /// A sweep that threads may share. It leaves `__sums`: fresh accumulators for `folds`, fed by it.
    fn shared(&mut self, sweep: &Sweep, folds: &[Id]) {
        let (class, depth) = (sweep.class, self.path.len());
        let has_lanes = depth == self.wanted || height(&sweep.body) == 0;
        let (types, names) =
            (pairs(folds.iter().map(|&it| self.reducer(it))), pairs(folds.iter().map(|it| format!("__r{it}"))));
        match sweep.body.iter().find_map(|stmt| if let Stmt::Sweep(it) = stmt { it.folds.first() } else { None }) {
            Some(&sum) if self.plan.classes[class].role == Role::Prefix => {
                put!(self, "let __sums = __c{class}.scan::<{}, {types}>(&|__span, __prefix, {names}| {{", self.ty(sum));
            }
            _ => put!(self, "let __sums = __c{class}.sweep::<{types}>({has_lanes}, &|__span, {names}| {{"),
        }
        self.open("__span", sweep, has_lanes);
        if depth == 0 {
            self.remember(sweep);
        }
        self.within(sweep, has_lanes.then_some(depth));
        put!(self, "}}");
        put!(self, "}});");
    }

    /// Opens the loop over the blocks of `span`, or over its single elements.
    fn open(&mut self, span: &str, sweep: &Sweep, has_lanes: bool) {
        let (class, depth) = (sweep.class, self.path.len());
        let most = match self.plan.classes[class].role {
            _ if !has_lanes => "1".into(),
            // A row does best whole, as each block of it ends its reductions.
            role if role == Role::Inner || self.streams(sweep).is_empty() => "B".into(),
            _ => format!("__c{class}.prefetched_lanes(B)"),
        };
        put!(self, "let mut __blocks = {span}.blocks::<{}>({most});", self.plan.rank(class));
        put!(self, "while let Some(__at{depth}) = __blocks.advance() {{");
    }

    /// Declares room for what one pass over a row can leave to the next.
    fn remember(&mut self, rows: &Sweep) {
        let mut passes = BTreeMap::<Id, Vec<_>>::new();
        Stmt::walk(&rows.body, None, &mut |stmt, class| match *stmt {
            Stmt::Let(id) if matches!(self.plan.code.graph[id].op, Op::Apply(prim) if prim.is_costly()) => {
                passes.entry(id).or_default().push(class)
            }
            _ => {}
        });
        // Passes of another class have another length.
        let is_shared = |classes: &[Option<usize>]| match *classes {
            [first @ Some(class), _, ..] => {
                self.plan.classes[class].parent == Some(rows.class) && classes.iter().all(|&other| other == first)
            }
            _ => false,
        };
        let shared = passes.into_iter().filter(|(_, classes)| self.wanted == 1 && is_shared(classes));
        self.remembered = shared.take(MAX_REMEMBERED).map(|(id, _)| (id, false)).collect();
        for id in self.remembered.clone().into_keys() {
            put!(self, "let __m{id} = Remembered::<{}>::UNINIT;", self.ty(id));
        }
    }

    fn within(&mut self, sweep: &Sweep, lanes: Option<usize>) {
        let streams = if lanes == Some(self.path.len()) { self.streams(sweep) } else { Vec::new() };
        let outer = (replace(&mut self.lanes, lanes), replace(&mut self.streams, streams));
        self.path.push(sweep.class);
        self.body(&sweep.body);
        self.path.pop();
        (self.lanes, self.streams) = outer;
    }

    pub(super) fn inner(&mut self, sweep: &Sweep) {
        let Sweep { class, folds, body } = sweep;

        if self.lanes.is_some() {
            folds.iter().for_each(|&fold| {
                put!(self, "let mut __r{fold} = Lanes::<{}, B>::new({}.len);", self.reducer(fold), self.at())
            });
            self.open(&format!("__c{class}"), sweep, false);
            self.within(sweep, self.lanes);
            put!(self, "}}");
            for &fold in folds {
                self.output(fold, &Targets::new());
                put!(self, "__r{fold}.finish(__o{fold});");
                put!(self, "let __v{fold} = filled(__o{fold});");
            }
            return;
        }
        let fed: Vec<_> = body
            .iter()
            .filter_map(|stmt| if let Stmt::Feed { fold, .. } = stmt { Some(*fold) } else { None })
            .collect();
        self.shared(sweep, &fed);
        put!(self, "let {} = __sums;", pairs(fed.iter().map(|fold| format!("__s{fold}"))));
        for fold in fed {
            if folds.contains(&fold) {
                put!(self, "let __v{fold} = __s{fold}.finish();")
            } else {
                put!(self, "__r{fold}.merge(__s{fold});")
            }
        }
    }

    /// The values of a block of segments or of running sums, which have lanes of their own.
    pub(super) fn running(&mut self, sweep: &Sweep, targets: &Targets) {
        let (sum, class) = (sweep.folds[0], sweep.class);
        self.output(sum, targets);
        if self.plan.code.access_of(sum).is_some() {
            let bounds = format!("{}.bounds(__at0)", self.cursor(sum).0);
            put!(self, "let mut __r{sum} = Segments::new({bounds}, __c{class}, __o{sum});");
        } else {
            put!(self, "let mut __r{sum} = __prefix.block(__at0, __c{class}, __o{sum});");
        }
        self.open(&format!("__r{sum}.span()"), sweep, true);
        self.within(sweep, Some(1));
        put!(self, "}}");
        put!(self, "let Some(__v{sum}) = __r{sum}.sums() else {{ continue }};");
    }
}
