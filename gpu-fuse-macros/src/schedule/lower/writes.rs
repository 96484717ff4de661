//! Turns a region's writes and commits into stores, one after another.
//!
//! `*x += y` reads each element where it writes it, so it is stored in place. `x[1..] = x[..-1]` would overwrite what
//! other threads have yet to read, so its value is *staged*: one task puts it in scratch memory, and a later one copies
//! it to `x`.

use super::Lowering;
use super::elements::User;
use super::point::{Coordinate, Point};
use super::repeats::Storing;
use super::timeline::{Event, Home, Time};
use crate::array_ir::{NodeId, Op, RegionId, StorageId, StorageKind, Window};
use crate::loop_ir::{Affine, ExprId, Graph, Stmt, Store, Work};
use crate::ops::{Elementwise, Prim};
use std::collections::BTreeMap;

impl Lowering<'_> {
    pub(super) fn region(&mut self, region: RegionId) {
        let program = self.program;
        for write in &program.regions[region].writes {
            self.bring(write.storage, write.value, region, write.swaps);
            let now = self.timeline.now(region);
            self.timeline.ends[region].push(now);
        }
        // A value that another is computed from goes first, so that the other can read it back.
        let (mut commits, mut logs) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for &commit in &program.regions[region].commits {
            if let StorageKind::Log(print) = program.storages[commit.storage].kind {
                logs.entry(print).or_default().push(self.scalar(commit.value));
            } else {
                commits.push(commit);
            }
        }
        self.out.regions[region].closing.extend(logs.into_iter().map(|(print, values)| Stmt::Log(print, values)));
        commits.sort_by_key(|commit| commit.value);
        for commit in commits {
            let state = program.regions[region].states.get(&commit.storage);
            let stmt = if program.storages[commit.storage].kind == StorageKind::Status {
                Some(Stmt::Report(self.scalar(commit.value)))
            } else if let Some(&variable) = self.registers.get(&commit.storage) {
                (state != Some(&commit.value)).then(|| Stmt::Assign { variable, value: self.scalar(commit.value) })
            } else {
                let half = self.bring(commit.storage, commit.value, region, false).half;
                let has_moved = state.is_none() || half != self.state_half(commit.storage, region);
                half.filter(|_| has_moved).map(|value| Stmt::Assign { variable: self.halves[&commit.storage], value })
            };
            self.out.regions[region].closing.extend(stmt);
        }
    }

    /// Makes `storage` hold `value`, by writing only what differs from what it holds.
    fn bring(&mut self, storage: StorageId, value: NodeId, region: RegionId, swaps: bool) -> Home {
        if let Some(home) = self.intact_home(storage, value, region) {
            return home;
        }
        if self.node(value).op == Op::Blank {
            return Home {
                buffer: self.buffer_of(storage),
                half: self.latest_half(storage, region),
                since: self.timeline.now(region),
            };
        }
        let is_elsewhere =
            !self.homes(value, self.timeline.now(region)).is_empty() || self.program.stored.contains(&value);
        let old = self.node(value).op.old();
        let old = old.filter(|&old| !is_elsewhere || self.intact_home(storage, old, region).is_some());
        let half = match old {
            Some(old) => self.bring(storage, old, region, false).half,
            None => self.latest_half(storage, region),
        };
        let window = old.and(self.program.as_update(value)).map(|(_, window)| window);
        let source = if window.is_some() { self.program.graph.operands(value)[1] } else { value };
        let half = half.map(|half| if swaps { self.other_half(half) } else { half });
        // Steps that write only a window count on the two halves being equal outside it.
        let steps = self.program.storages[storage].double_buffer.as_ref().and_then(|it| it.window.as_ref());
        let second = half.filter(|_| steps.is_some() && steps != window.as_ref()).map(|half| self.other_half(half));
        let since = Time { region, writes: self.timeline.now(region).writes + 1 };
        let home = Home { buffer: self.buffer_of(storage), half, since };
        if old.is_some() && window.is_none() {
            self.scatter(home, value);
        } else {
            self.write(home, second, source, window.as_ref());
        }
        self.timeline.homes.entry(value).or_default().push(home);
        home
    }

    /// Where `storage` has all of `value`, if it does.
    fn intact_home(&mut self, storage: StorageId, value: NodeId, region: RegionId) -> Option<Home> {
        let (buffer, now) = (self.buffer_of(storage), self.timeline.now(region));
        let is_intact = |this: &Self, home: Home| {
            this.intact_until(home, now, |event| home.half.is_none_or(|half| event.halves.contains(&half))).is_none()
        };
        self.homes(value, now).into_iter().find(|&home| home.buffer == buffer && is_intact(self, home))
    }

    /// If `storage` is a double buffer, the half that was written last.
    fn latest_half(&mut self, storage: StorageId, region: RegionId) -> Option<ExprId> {
        let (of_state, buffer) = (self.state_half(storage, region)?, self.buffer_of(storage));
        let since =
            self.program.regions[region].states.get(&storage).map_or(RegionId::ENTRY, |&it| self.node(it).region);
        let regions = self.program.dominators(region).take_while(|&earlier| earlier >= since);
        let mut events = regions.flat_map(|earlier| self.timeline.events[earlier].iter().rev());
        Some(events.find(|event| event.buffer == buffer).map_or(of_state, |event| event.halves[0]))
    }

    fn other_half(&mut self, half: ExprId) -> ExprId {
        match self.out.graph[half].op.as_map(Elementwise::Apply(Prim::Sub)) {
            Some(operands) => operands[1],
            None => self.out.graph.calculate(Prim::Sub, Graph::ONE, half),
        }
    }

    /// Carries out the scatter `id` on its old array, which is in `home`.
    fn scatter(&mut self, home: Home, id: NodeId) {
        let region = home.since.region;
        let all = self.everywhere(id, &self.node(id).shape, self.timeline.now(region)).remove(0);
        let chosen =
            |it: &Coordinate| Affine { is_computed: !it.affine.is_still(), ..Affine::fixed(Graph::ZERO) }.into();
        let place = self.place(home, &Vec::from_iter(all.coordinates.iter().map(chosen)), region, None);
        self.timeline.pending = Some(Event { buffer: home.buffer, halves: Vec::new(), places: vec![place] });
        let at = Point { is_writing: true, ..all };
        let value = self.inlined(id, &at).id;
        self.add_task(&at, None, Work::Stores(vec![Store { place, value }]));
        let event = self.timeline.pending.take();
        self.timeline.events[region].extend(event);
    }

    /// Stores `source` in `home`, or in a window of it, and perhaps in the `second` half too.
    fn write(&mut self, home: Home, second: Option<ExprId>, source: NodeId, window: Option<&Window>) {
        let (region, graph) = (home.since.region, &self.program.graph);
        let shape = window.map_or(&graph[source].shape, |window| &window.shape);
        let points = self.everywhere(source, shape, self.timeline.now(region));
        let points: Vec<_> = points.into_iter().map(|at| Point { is_writing: true, ..at }).collect();
        let homes: Vec<_> = [home].into_iter().chain(second.map(|half| Home { half: Some(half), ..home })).collect();
        let mut places = Vec::new();
        for at in &points {
            let coordinates =
                window.map_or(at.coordinates.clone(), |it| self.pick(&mut User::new(source), &it.picks, at));
            places.extend(homes.iter().map(|&home| self.place(home, &coordinates, region, None)));
        }
        let halves = homes.iter().filter_map(|home| home.half).collect();
        self.timeline.pending = Some(Event { buffer: home.buffer, halves, places: places.clone() });

        let mut values: Vec<_> = points.iter().map(|at| self.element(source, at)).collect();
        if values.iter().any(|value| value.clash.is_some()) {
            values = points.iter().map(|at| self.stored(source, at, Storing::Freely).into()).collect();
        }
        let values = values.into_iter().flat_map(|value| std::iter::repeat_n(value.id, homes.len()));
        let stores = places.into_iter().zip(values).map(|(place, value)| Store { place, value });
        self.add_task(&points[0], None, Work::Stores(stores.collect()));
        let event = self.timeline.pending.take();
        self.timeline.events[region].extend(event);
    }
}
