//! Prints the sweeps of a CUDA kernel, and the reductions that they compute.

use super::Printer;
use crate::emit::{list, put};
use crate::graph::{Id, Op};
use crate::plan::{Holding, Role, Stmt, Sweep};
use std::collections::BTreeSet;

impl Printer<'_> {
    pub(super) fn sweep(&mut self, sweep: &Sweep) {
        match self.plan.classes[sweep.class].role {
            Role::Flat => self.flat(sweep),
            Role::Rows => self.rows(sweep),
            Role::Inner => self.pass(sweep),
            Role::Segments => self.segments(sweep),
            Role::Prefix => self.scan(sweep),
            Role::Values => self.values(sweep),
            Role::Serial => self.serial(sweep),
        }
    }

    /// The template arguments of a class's iterator.
    pub(super) fn kind(&self, class: usize) -> String {
        format!("<C{class}, {}>", self.plan.rank(class))
    }

    /// Prints `body` in a sweep of `class`, between the lines `open` and `close`.
    pub(super) fn within(&mut self, class: usize, open: &str, body: &[Stmt], close: &str) {
        put!(self, "{open}");
        self.path.push(class);
        self.body(body);
        self.path.pop();
        put!(self, "{close}");
    }

    /// Prints a sweep as a loop over an iterator of the type `name`.
    pub(super) fn iterate(&mut self, sweep: &Sweep, name: &str, arguments: &str) {
        let (class, depth) = (sweep.class, self.path.len());
        let open = format!("for ({name}{} at{depth}(p.s{class}{arguments}); at{depth}.next();) {{", self.kind(class));
        self.within(class, &open, &sweep.body, "}");
    }

    /// The type that accumulates `fold`.
    pub(super) fn reducer(&self, fold: Id) -> String {
        let node = &self.plan.code.graph[fold];
        let Op::Fold { reducer, .. } = node.op else { unreachable!("running sums have no reducer") };
        format!("{reducer:?}<{}>", self.ty(node.args[0]))
    }

    /// Declares the reducers of an outermost sweep.
    pub(super) fn begin_totals(&mut self, sweep: &Sweep) {
        sweep.folds.iter().for_each(|&fold| put!(self, "{} r{fold};", self.reducer(fold)));
    }

    /// Declares each fold's partial state, which threads then merge, and returns their names.
    pub(super) fn partials(&mut self, folds: &[Id]) -> String {
        folds.iter().for_each(|fold| put!(self, "auto m{fold} = r{fold}.partial();"));
        list(folds.iter().map(|fold| format!("m{fold}")))
    }

    pub(super) fn combine(&mut self, folds: &[Id], finishes: bool) {
        let (states, alone) = (self.partials(folds), if self.combines == 0 { "REPLICATED" } else { "false" });
        if finishes {
            put!(self, "if (!grid.finish<{alone}>({states})) return;");
        } else {
            put!(self, "grid.combine(grid.team<{alone}>(), {states});");
        }
        self.combines += 1;
        folds.iter().for_each(|&fold| self.define(fold, &format!("m{fold}.result()")));
    }

    pub(super) fn feed(&mut self, fold: Id, args: &[Id]) {
        let spread = list(args.iter().map(|&arg| self.spread(arg)));
        match (&self.plan.code.graph[fold].op, self.lanes()) {
            (_, None) => {
                put!(self, "if (at0.leader) push(r{fold}, {});", list(args.iter().map(|&arg| self.value(arg))))
            }
            (&Op::Fold { depth, .. }, Some(lanes)) if depth > lanes => {
                self.inside = Some(BTreeSet::new());
                let values = list(args.iter().map(|&arg| self.value(arg)));
                put!(self, "EACH(k, {}) push(r{fold}[k], {values});", self.batch());
                self.inside = None;
            }
            (Op::Fold { .. }, Some(lanes)) => put!(self, "r{fold}.add(at{lanes}.live, {spread});"),
            (Op::Prefix { .. }, _) => put!(self, "scan.put_terms(at1, {spread});"),
            _ => put!(self, "at0.add(at1, {spread});"),
        }
    }

    fn flat(&mut self, sweep: &Sweep) {
        self.begin_totals(sweep);
        let alone = if self.plan.may_replicate && self.combines == 0 { "REPLICATED" } else { "false" };
        // Alternate sweeps go backwards, to begin with what the last one left in the cache.
        self.iterate(sweep, "Flat", &format!(", grid.team<{alone}>(), {}", self.combines % 2 == 1));
        let touches = sweep.body.iter().filter_map(|stmt| stmt.touch(&self.plan.code));
        let sites: BTreeSet<_> = touches.map(|(id, _)| self.layout.site(self.plan, id, &[sweep.class])).collect();
        for site in sites {
            if matches!(self.layout.sites[site].holding, Some(Holding::Copy | Holding::Only)) {
                put!(self, "held{site}.is_full = true;");
            }
        }
    }

    fn serial(&mut self, sweep: &Sweep) {
        let batch = self.batch();
        sweep.folds.iter().for_each(|&fold| put!(self, "{} r{fold}[{batch}];", self.reducer(fold)));
        self.iterate(sweep, "Serial", "");
        for &fold in &sweep.folds {
            put!(self, "{} v{fold}[{batch}];", self.ty(fold));
            put!(self, "EACH(k, {batch}) v{fold}[k] = r{fold}[k].result();");
        }
    }

    fn segments(&mut self, sweep: &Sweep) {
        let (class, values, code) = (sweep.class, values_of(sweep), &self.plan.code);
        let (sum, inner) = (values.folds[0], values.class);
        let offsets = code.access_of(sum).expect("segments have offsets");
        let site = self.layout.site(self.plan, sum, &[class]);
        // Offsets that no loop writes are shared out once, however often one comes here.
        let mut is_fixed = true;
        Stmt::walk(&self.plan.body, None, &mut |stmt, _| {
            let written = stmt.touch(code).filter(|touch| touch.1).and_then(|(id, _)| code.access_of(id));
            is_fixed &= written.is_none_or(|access| !code.overlap(access, offsets) || !self.plan.is_in_loop(stmt));
        });
        self.begin_totals(sweep);
        let open = format!(
            "for (Segments<{}, C{inner}, {}> at0(grid, share{class}, {is_fixed}, p.s{class}, p.s{inner}, p.a{site}); \
             at0.next();) {{",
            self.ty(sum),
            self.element(site)
        );
        self.within(class, &open, &sweep.body, "}");
    }

    /// A scan's terms come first, since its first pass stops at those.
    fn scan(&mut self, sweep: &Sweep) {
        let (class, terms) = (sweep.class, values_of(sweep));
        self.begin_totals(sweep);
        put!(self, "for (Scan<{}, C{class}::N> scan(grid, p.s{class}); scan.next();) {{", self.ty(terms.folds[0]));
        self.path.push(class);
        self.within(terms.class, &format!("IN_CHUNK(C{}, at1, {{", terms.class), &terms.body, "})");
        self.path.pop();
        put!(self, "if (!scan.sum()) continue;");
        self.within(class, &format!("IN_CHUNK(C{class}, at0, {{"), &sweep.body, "})");
        put!(self, "}}");
    }

    fn values(&mut self, sweep: &Sweep) {
        let sum = sweep.folds[0];
        if matches!(self.plan.code.graph[sum].op, Op::Prefix { .. }) {
            put!(self, "{} v{sum}[{}];", self.ty(sum), self.batch());
            put!(self, "scan.get_results(at0, v{sum});");
        } else {
            self.iterate(sweep, "Stretch", ", at0.begin, at0.end");
            self.define(sum, "at0.result()");
        }
    }
}

/// The sweep over the values that a `segment_sum` or a `cumsum` adds up.
fn values_of(sweep: &Sweep) -> &Sweep {
    let inner = sweep.body.iter().find_map(|stmt| if let Stmt::Sweep(inner) = stmt { Some(inner) } else { None });
    inner.expect("it has values")
}
