//! Scans, segment sums, sorts, matrix products and scatters.

use super::{Builder, Selection};
use crate::array_ir::{Axes, Collective, Graph, NodeId, Op, Pick, Window};
use crate::contract::{self, Problem};
use crate::ops::{Prim, Reducer};
use crate::types::Ty;

impl Builder {
    /// Each result may depend on any value, so any poison spoils them all.
    fn collective(&mut self, collective: Collective, ty: Ty, shape: Vec<NodeId>) -> NodeId {
        let id = self.node(Op::Collective(collective), ty, shape);
        self.spread_poison(id);
        id
    }

    pub fn scan(&mut self, reducer: Reducer, values: NodeId, axis: usize) -> NodeId {
        self.collective(Collective::Scan { reducer, values, axis }, self.ty(values), self.shape(values))
    }

    /// It faults where the offsets fall, or pass the end of the values.
    pub fn segment_sum(&mut self, values: NodeId, offsets: NodeId) -> NodeId {
        let count = self.graph()[offsets].shape[0];
        let none = self.calculate(Prim::Eq, count, Graph::ZERO);
        let fails = self.unless_spoiled(none, &[count]);
        self.require(fails, Problem::ShapeMismatch, "`segment_sum` needs `rows + 1` offsets, and has none".into(), &[]);
        let rows = self.derive_extent(&[count], |ir, all| {
            let one = if ir.on_host(none) { Graph::ONE } else { ir.calculate(Prim::Min, all[0], Graph::ONE) };
            ir.calculate(Prim::Sub, all[0], one)
        });
        let id = self.collective(Collective::SegmentSum { values, offsets }, self.ty(values), vec![rows]);

        let wide = self.cast(offsets, Ty::Usize);
        let [starts, ends] =
            [Graph::ZERO, Graph::ONE].map(|first| self.view(wide, vec![rows], vec![Pick::slice(0, first, Graph::ONE)]));
        let (reversed, length) = (self.unchecked(Prim::Gt, &[starts, ends]), self.graph()[values].shape[0]);
        let beyond = self.unchecked(Prim::Gt, &[ends, length]);
        let fails = self.unchecked(Prim::Or, &[reversed, beyond]);
        let fails = self.unless_spoiled(fails, &[length]);
        let poison = self.fault_if(
            fails,
            Problem::BadOffsets,
            "segment offsets must never decrease or pass the end of the values".into(),
            &[],
        );
        self.add_poison(id, poison);
        id
    }

    /// `x` in order along `axis`, or else the places that those elements come from.
    pub fn sort(&mut self, x: NodeId, axis: usize, gives_places: bool) -> NodeId {
        let mut axes: Vec<_> = (0..self.rank(x)).collect();
        axes.swap(axis, self.rank(x) - 1);
        let values = self.permute(x, &axes);
        let (kind, ty) = if gives_places {
            (contract::Collective::ArgSort, Ty::Usize)
        } else {
            (contract::Collective::Sort, self.ty(x))
        };
        let sorted = self.collective(Collective::Sort { kind, values }, ty, self.shape(values));
        self.permute(sorted, &axes)
    }

    /// The greatest `count` elements along the last axis, and their places. `count` is an extent.
    pub fn top_k(&mut self, values: NodeId, count: NodeId) -> [NodeId; 2] {
        let (mut shape, last) = (self.shape(values), self.rank(values) - 1);
        let length = std::mem::replace(&mut shape[last], count);
        let fails = self.calculate(Prim::Gt, count, length);
        self.require(fails, Problem::OutOfBounds, "`top_k` cannot take {} of {} elements".into(), &[count, length]);
        let index =
            self.collective(Collective::Sort { kind: contract::Collective::TopK, values }, Ty::Usize, shape.clone());
        let in_range = if self.on_host(fails) { Graph::TRUE } else { self.unchecked(Prim::Not, &[fails]) };
        let greatest = self.view_along(values, shape, last, Pick::At { index, in_range });
        self.spread_poison(greatest);
        [greatest, index]
    }

    /// `sorted` is a vector, and `keys` has any rank.
    pub fn search(&mut self, sorted: NodeId, keys: NodeId) -> NodeId {
        if self.rank(keys) > 0 {
            return self.collective(Collective::Search { sorted, keys }, Ty::Usize, self.shape(keys));
        }
        let keys = self.broadcast(keys, &[Graph::ONE]);
        let counts = self.search(sorted, keys);
        self.view(counts, Vec::new(), vec![Pick::FIRST])
    }

    /// Multiplies the last two axes, and broadcasts the others. A vector stands for a row on the left, and for a column
    /// on the right.
    pub fn matmul(&mut self, a: NodeId, b: NodeId, name: &str) -> NodeId {
        let (context, [of_a, of_b]) = (format!("the operands of `{name}`"), [a, b].map(|id| self.shape(id)));
        let (Some((left, &[m, k])), Some((right, &[terms, n]))) = (of_a.split_last_chunk(), of_b.split_last_chunk())
        else {
            return self.dot(a, b, &context);
        };
        let (batch, k) = (self.common_shape([left, right]), self.common_shape([&[k][..], &[terms]])[0]);
        let (a, b) = (self.with_extent(a, left.len() + 1, k, &context), self.with_extent(b, right.len(), k, &context));
        let [a, b] = [(a, [m, k]), (b, [k, n])].map(|(id, own)| self.fit(id, &[&batch[..], &own].concat(), &context));
        let shape = [&batch[..], &[m, n]].concat();
        // A row or a column that broadcasts is a vector, with which no element is used twice.
        let [rows, columns] = [batch.len(), batch.len() + 1];
        let (a, b, axis) = match (m, n) {
            (Graph::UNIT, _) => (self.transposed(a), b, rows),
            (_, Graph::UNIT) => (a, self.transposed(b), columns),
            _ => {
                return self.collective(
                    Collective::Product { a, b },
                    Prim::Mul.result(&[self.ty(a), self.ty(b)]),
                    shape,
                );
            }
        };
        let products = self.unchecked(Prim::Mul, &[a, b]);
        let sums = self.reduce(Reducer::Sum, products, Axes::only(axis));
        self.insert_axis(sums, axis)
    }

    /// Exchanges the last two axes.
    pub fn transposed(&mut self, x: NodeId) -> NodeId {
        let mut axes: Vec<_> = (0..self.rank(x)).collect();
        axes.swap(self.rank(x) - 2, self.rank(x) - 1);
        self.permute(x, &axes)
    }

    /// `old`, with `values` put in the selected part, whose shape they have. A reducer combines each with what is
    /// there.
    pub fn scatter(&mut self, old: NodeId, selection: &Selection, values: NodeId, reducer: Option<Reducer>) -> NodeId {
        let (Window { shape, picks }, extents) = (&selection.window, self.shape(old));
        let pairs = picks.iter().zip(&extents).rev().zip(shape.iter().enumerate().rev());
        let whole =
            pairs.take_while(|&((&pick, own), (axis, taken))| pick == Pick::whole(axis) && own == taken).count();
        let leading = &shape[..shape.len() - whole];
        let first_of_rows: Vec<_> =
            (0..shape.len()).map(|axis| if axis < leading.len() { Pick::whole(axis) } else { Pick::FIRST }).collect();
        let (mut targets, mut all_in_range) = (Graph::ZERO, Graph::TRUE);
        for (&pick, &extent) in picks[..picks.len() - whole].iter().zip(&extents) {
            let [index, in_range] = match pick {
                Pick::At { index, in_range } => [index, in_range].map(|id| match self.rank(id) {
                    0 => id,
                    _ => self.view(id, leading.to_vec(), first_of_rows.clone()),
                }),
                Pick::Along { axis, start, .. } => {
                    let positions = self.arange(leading[axis]);
                    let positions = self.view(positions, leading.to_vec(), vec![Pick::whole(axis)]);
                    [self.calculate(Prim::Add, positions, start), Graph::TRUE]
                }
                Pick::Sum { .. } => unreachable!("no index makes one"),
            };
            let before = self.calculate(Prim::Mul, targets, extent);
            targets = self.calculate(Prim::Add, before, index);
            all_in_range = self.calculate(Prim::And, all_in_range, in_range);
        }
        // An index past the end of one axis must not land in the next row.
        if picks.len() - whole > 1 {
            let nowhere = self.integer(u64::MAX.into(), Ty::Usize);
            targets = self.select(all_in_range, targets, nowhere);
        }
        let targets = if whole > 0 { self.flatten(targets) } else { targets };
        let scatter = Collective::Scatter { old, values, targets, whole, reducer, rounds: false };
        let id = self.collective(scatter, self.ty(old), extents);
        for &poison in &selection.poisons {
            let worst = self.worst(poison);
            self.add_poison(id, Some(worst));
        }
        id
    }
}
