//! The operations that give elements another shape: reshaping, joining and padding.

use super::Builder;
use crate::array_ir::{Collective, Graph, NodeId, Op, Pick};
use crate::contract::{MAX_RANK, Problem};
use crate::ops::Prim;
use crate::types::Ty;

impl Builder {
    pub fn flatten(&mut self, x: NodeId) -> NodeId {
        if self.rank(x) == 1 { x } else { self.reshape(x, &[None]) }
    }

    /// `x` in row-major order, with the extents `wanted`. One `None` stands for what is left.
    ///
    /// If that only splits an axis, it is a view. Merging axes depends on strides, so it is a collective.
    pub fn reshape(&mut self, x: NodeId, wanted: &[Option<NodeId>]) -> NodeId {
        // The axes at either end that keep their extents take no part.
        let own = self.shape(x);
        let mut from: Vec<_> = (0..own.len()).filter(|&axis| own[axis] != Graph::UNIT).collect();
        let mut to: Vec<_> = (0..wanted.len()).filter(|&axis| wanted[axis] != Some(Graph::UNIT)).collect();
        let mut picks = vec![Pick::FIRST; own.len()];
        for _end in 0..2 {
            while let (Some(&old), Some(&new)) = (from.last(), to.last())
                && wanted[new] == Some(own[old])
            {
                picks[old] = Pick::whole(new);
                from.pop();
                to.pop();
            }
            from.reverse();
            to.reverse();
        }
        let extents: Vec<_> = from.iter().map(|&axis| own[axis]).collect();
        let given: Vec<_> = to.iter().filter_map(|&axis| wanted[axis]).collect();
        let rest = self.divide(&extents, &given, given.len() < to.len());
        let shape: Vec<_> = wanted.iter().map(|extent| extent.unwrap_or(rest)).collect();

        // Where the device checks the extents, a view could reach past the end of `x`.
        let is_sure = !self.graph().moves(&given) && (!self.graph().moves(&extents) || to.len() > given.len());
        match (&from[..], &to[..]) {
            ([], _) => {}
            (_, []) if is_sure => {}
            (_, []) => {
                let count = self.product(&extents);
                let in_range = self.calculate(Prim::Ne, count, Graph::ZERO);
                from.iter().for_each(|&old| picks[old] = Pick::At { index: Graph::ZERO, in_range });
            }
            (&[old], &[new]) if is_sure => picks[old] = Pick::whole(new),
            (&[old], [_, inner @ ..]) if is_sure && inner.iter().all(|&axis| self.on_host(shape[axis])) => {
                let mut steps = [Graph::ZERO; MAX_RANK];
                for (position, &axis) in to.iter().enumerate() {
                    steps[axis] = self.product(&Vec::from_iter(inner[position..].iter().map(|&axis| shape[axis])));
                }
                picks[old] = Pick::Sum { steps, may_repeat: false };
            }
            _ => return self.in_order(x, shape),
        }
        self.view(x, shape, picks)
    }

    fn in_order(&mut self, values: NodeId, shape: Vec<NodeId>) -> NodeId {
        let poison = self.poison_through(values, |this, poison| this.in_order(poison, shape.clone()));
        let id = self.node(Op::Collective(Collective::Reshape { values }), self.ty(values), shape);
        self.add_poison(id, poison);
        id
    }

    /// The product of some extents, which is refused if it could overflow.
    pub(super) fn product(&mut self, extents: &[NodeId]) -> NodeId {
        self.derive_extent(extents, |ir, extents| {
            extents.iter().fold(Graph::ONE, |before, &extent| {
                let product = ir.calculate(Prim::Mul, before, extent);
                if before != Graph::ONE && ir.on_host(product) {
                    let divisor = ir.calculate(Prim::Max, extent, Graph::ONE);
                    let back = ir.calculate(Prim::Div, product, divisor);
                    let [has_changed, has_any] =
                        [(back, before), (extent, Graph::ZERO)].map(|(a, b)| ir.calculate(Prim::Ne, a, b));
                    let fails = ir.calculate(Prim::And, has_changed, has_any);
                    ir.check(
                        fails,
                        Problem::InvalidArgument,
                        "a shape has more elements than can be counted".into(),
                        &[],
                    );
                }
                product
            })
        })
    }

    /// Checks that `extents` have as many elements as `given`, times one more extent if there `is_rest`. Returns that.
    fn divide(&mut self, extents: &[NodeId], given: &[NodeId], is_rest: bool) -> NodeId {
        let (count, divisor) = (self.product(extents), self.product(given));
        if given.is_empty() && is_rest {
            return count;
        }
        let (rest, fails, message) = if is_rest {
            let quotient = self.calculate(Prim::Div, count, divisor);
            let rest = match (self.on_host(quotient), self.on_host(divisor)) {
                (true, _) => quotient,
                (false, true) => self.derive_extent(&[count], |ir, all| ir.calculate(Prim::Div, all[0], divisor)),
                (false, false) => self.moving_extent(quotient, self.capacity(count), &[count, divisor]),
            };
            let covered = self.calculate(Prim::Mul, quotient, divisor);
            (rest, self.calculate(Prim::Ne, covered, count), "`reshape` cannot divide {} elements into groups of {}")
        } else {
            (Graph::ONE, self.calculate(Prim::Ne, count, divisor), "`reshape` cannot turn {} elements into {}")
        };
        let fails = self.unless_spoiled(fails, &[count, divisor]);
        self.require(fails, Problem::ShapeMismatch, message.into(), &[count, divisor]);
        rest
    }

    /// The parts, which have one rank and one type, one after another along `axis`.
    pub fn concat(&mut self, parts: &[NodeId], axis: usize, name: &str) -> NodeId {
        let (mut shape, context) = (
            self.common_shape(parts.iter().map(|&part| &self.graph()[part].shape[..])),
            format!("the parts of `{name}`"),
        );
        let fit = |&part: &NodeId| {
            shape[axis] = self.graph()[part].shape[axis];
            self.fit(part, &shape, &context)
        };
        let parts: Vec<_> = parts.iter().map(fit).collect();
        self.join(&parts, shape, axis)
    }

    /// The parts, which have one rank and one type, along a new first axis whose extent is a constant. It is a choice
    /// by position, so a part that is picked by a constant costs nothing, and none is stored.
    pub fn vector(&mut self, parts: &[NodeId]) -> NodeId {
        let extent = self.integer(parts.len() as i128, Ty::Usize);
        let mut positions = self.arange(extent);
        for _ in 0..self.rank(parts[0]) {
            positions = self.insert_axis(positions, 1);
        }
        let chosen = self.choose_by_position(positions, 0, parts);
        let shape = self.common_shape([&self.shape(positions)[..], &self.shape(chosen)]);
        self.broadcast(chosen, &shape)
    }

    /// The one of `parts` that `positions` name, where the first of them is number `first`.
    fn choose_by_position(&mut self, positions: NodeId, first: usize, parts: &[NodeId]) -> NodeId {
        let (before @ [_, ..], after) = parts.split_at(parts.len() / 2) else { return parts[0] };
        let middle = self.integer((first + before.len()) as i128, Ty::Usize);
        let is_before = self.unchecked(Prim::Lt, &[positions, middle]);
        let sides = [(first, before), (first + before.len(), after)];
        let [before, after] = sides.map(|(first, parts)| self.choose_by_position(positions, first, parts));
        self.select(is_before, before, after)
    }

    /// The parts, which have `shape` but for `axis`, written one after another.
    fn join(&mut self, parts: &[NodeId], mut shape: Vec<NodeId>, axis: usize) -> NodeId {
        let poison = self.poison_of_parts(parts, |this, poisons| this.join(poisons, shape.clone(), axis));
        let (mut joined, mut starts) = (Graph::ZERO, Vec::new());
        for &part in parts {
            starts.push(joined);
            joined = self.derive_extent(&[joined, self.graph()[part].shape[axis]], |ir, pair| {
                let sum = ir.calculate(Prim::Add, pair[0], pair[1]);
                if pair[0] != Graph::ZERO && ir.on_host(sum) {
                    let fails = ir.calculate(Prim::Lt, sum, pair[0]);
                    ir.check(
                        fails,
                        Problem::InvalidArgument,
                        "an axis has more elements than can be counted".into(),
                        &[],
                    );
                }
                sum
            });
        }
        shape[axis] = joined;
        let ty = self.ty(parts[0]);
        let blank = self.node(Op::Blank, ty, shape.clone());
        let id = parts.iter().zip(starts).fold(blank, |old, (&new, start)| {
            let pick = |own: usize| if own == axis { Pick::slice(axis, start, Graph::ONE) } else { Pick::whole(own) };
            self.node(Op::Update { old, new, picks: (0..shape.len()).map(pick).collect() }, ty, shape.clone())
        });
        self.add_poison(id, poison);
        id
    }

    /// `x`, with so many copies of the scalar `value` at either end of `axis`. `widths` are extents.
    pub fn pad(&mut self, x: NodeId, axis: usize, widths: [NodeId; 2], value: NodeId) -> NodeId {
        let [before, after] = widths.map(|width| {
            let mut shape = self.shape(x);
            shape[axis] = width;
            (self.graph().as_integer(width) != Some(0)).then(|| self.broadcast(value, &shape))
        });
        self.join(&Vec::from_iter([before, Some(x), after].into_iter().flatten()), self.shape(x), axis)
    }
}
