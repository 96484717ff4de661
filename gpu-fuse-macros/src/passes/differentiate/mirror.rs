//! Sums over pairs once, where the chain rule would do so twice.
//!
//! ```text
//! d = p.insert_axis(1) - p
//! ```
//! gives `p` the sums of the rows of `d`'s adjoint `g`, less the sums of its columns. That is one sum, of the rows of
//! `g` less its *mirror image*, in which rows and columns have changed places. The image is pushed through the
//! operations that made `g`. Those that are their own image, as a distance is, are computed once for both.

use super::Rewriter;
use super::adjoints::Term;
use crate::array_ir::{Axes, Builder, Graph, NodeId, Op, Pick};
use crate::ops::{Elementwise, Literal, Prim, Reducer};
use crate::types::{Kind, Ty};
use std::collections::HashMap;

/// Products of more factors than this are compared as they are written.
const MOST_FACTORS: usize = 8;

impl Rewriter<'_> {
    /// `terms`, with each two that sum over the two sides of the same pairs as one.
    pub(super) fn join_mirror_images(&mut self, terms: Vec<Term>) -> Vec<Term> {
        let mut joined: Vec<Term> = Vec::new();
        for term in terms {
            let mut partners = joined.iter_mut().filter(|other| other.adjoint.sides == term.adjoint.sides);
            let found = partners.find_map(|other| {
                let axes = mirrored_axes(self.ir.graph(), other, &term)?;
                // Rows are the better to sum.
                let (kept, turned) =
                    if other.repeated(self.ir.graph()).contains(axes[1]) { (&*other, &term) } else { (&term, &*other) };
                let image = Mirror::new(&mut self.ir).image(turned.adjoint.value, axes)?;
                let mut sum = kept.clone();
                sum.adjoint.value = self.ir.unchecked(Prim::Add, &[sum.adjoint.value, image]);
                sum.adjoint.has_gaps &= turned.adjoint.has_gaps;
                *other = sum;
                Some(())
            });
            joined.extend(found.is_none().then_some(term));
        }
        joined
    }
}

/// The two axes, in order, of which each term follows the one that the other repeats, if they are otherwise alike.
fn mirrored_axes(graph: &Graph, a: &Term, b: &Term) -> Option<[usize; 2]> {
    let (shape, [of_a, of_b]) = (&graph[a.adjoint.value].shape, [a, b].map(|term| term.repeated(graph)));
    let mut axes = [of_a.without(of_b).iter().next()?, of_b.without(of_a).iter().next()?];
    axes.sort();
    let is_square = *shape == graph[b.adjoint.value].shape && shape[axes[0]] == shape[axes[1]];
    (is_square && !a.gathers(graph) && swapped(&a.picks, axes) == b.picks).then_some(axes)
}

fn swapped(picks: &[Pick], [a, b]: [usize; 2]) -> Vec<Pick> {
    let mut picks = picks.to_vec();
    for pick in &mut picks {
        if let Pick::Along { axis, .. } = pick {
            *axis = [(a, b), (b, a)].into_iter().find(|pair| pair.0 == *axis).map_or(*axis, |pair| pair.1);
        }
    }
    picks
}

/// An element, in a form that is the same for equal elements however they are written. It is the number of its `Form`.
type Element = usize;

/// An element, and whether it is negated.
type Signed = (Element, bool);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    /// An index along one of the image's axes, or with higher numbers along one that is reduced.
    Index(usize),
    /// What a pick makes of an index.
    Picked(Pick, Option<Element>),
    /// An element of a node that is not looked into.
    Of(NodeId, Vec<Element>),
    Map(Elementwise, Ty, Vec<Signed>),
    Reduce(Reducer, Vec<NodeId>, Signed),
}

struct Mirror<'b> {
    ir: &'b mut Builder,
    forms: Vec<Form>,
    numbers: HashMap<Form, Element>,
    elements: HashMap<(NodeId, Vec<Element>, usize), Signed>,
    images: HashMap<(NodeId, [usize; 2]), NodeId>,
}

impl<'b> Mirror<'b> {
    fn new(ir: &'b mut Builder) -> Self {
        Mirror { ir, forms: Vec::new(), numbers: HashMap::new(), elements: HashMap::new(), images: HashMap::new() }
    }

    /// `id` with two axes exchanged, unless that would read some array across its rows.
    fn image(&mut self, id: NodeId, axes: [usize; 2]) -> Option<NodeId> {
        let (rank, node) = (self.ir.rank(id), self.ir.graph()[id].clone());
        if let Some(image) = self.images.get(&(id, axes)).copied().or((rank == 0).then_some(id)) {
            return Some(image);
        }
        let mut indices: Vec<_> = (0..rank).map(|axis| self.number(Form::Index(axis))).collect();
        let own = self.element(id, &indices, rank);
        indices.swap(axes[0], axes[1]);
        let mirrored = self.element(id, &indices, rank);
        let op = match node.op {
            _ if own == mirrored => return Some(id),
            _ if own.0 == mirrored.0 => Op::Map(Elementwise::Apply(Prim::Neg), vec![id]),
            Op::Map(operation, operands) => {
                Op::Map(operation, operands.into_iter().map(|it| self.image(it, axes)).collect::<Option<_>>()?)
            }
            Op::View { source, picks } => {
                let follower = |axis: usize| picks.iter().position(|pick| pick.followed().contains(axis));
                let is_whole = |own: usize, axis| {
                    picks[own] == Pick::whole(axis) && self.ir.shape(source)[own] == node.shape[axis]
                };
                match axes.map(follower) {
                    _ if !are_slices(self.ir.graph(), &picks) => return None,
                    [Some(a), Some(b)] if is_whole(a, axes[0]) && is_whole(b, axes[1]) => {
                        Op::View { source: self.image(source, [a, b])?, picks }
                    }
                    [Some(_), Some(_)] => return None,
                    _ => Op::View { source, picks: swapped(&picks, axes) },
                }
            }
            Op::Reduce { reducer, source, axes: reduced } => {
                let left: Vec<_> = Axes::all(self.ir.rank(source)).without(reduced).iter().collect();
                Op::Reduce { reducer, source: self.image(source, axes.map(|axis| left[axis]))?, axes: reduced }
            }
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Counter { .. } => {
                return None;
            }
            Op::Position | Op::Blank | Op::Update { .. } | Op::Collective(_) => return None,
        };
        let image = self.ir.node(op, node.ty, node.shape);
        Some(*self.images.entry((id, axes)).or_insert(image))
    }

    fn number(&mut self, form: Form) -> Element {
        *self.numbers.entry(form.clone()).or_insert_with(|| {
            self.forms.push(form);
            self.forms.len() - 1
        })
    }

    /// The element of `id` at `indices`, within sweeps that have `depth` indices in all.
    fn element(&mut self, id: NodeId, indices: &[Element], depth: usize) -> Signed {
        let (node, key) = (self.ir.graph()[id].clone(), (id, indices.to_vec(), depth));
        if node.shape.is_empty() {
            return (self.number(Form::Of(id, Vec::new())), false);
        }
        if let Some(&known) = self.elements.get(&key) {
            return known;
        }
        let element = match node.op {
            Op::Position if indices.len() == 1 => (indices[0], false),
            Op::Map(operation, operands) => {
                let operands = operands.iter().map(|&operand| self.element(operand, indices, depth)).collect();
                self.map(operation, node.ty, operands)
            }
            Op::View { source, picks } if are_slices(self.ir.graph(), &picks) => {
                let index = |pick: Pick| match pick {
                    Pick::Along { axis, .. } if pick == Pick::whole(axis) => indices[axis],
                    Pick::Along { axis, .. } => {
                        self.number(Form::Picked(swapped(&[pick], [0, axis])[0], Some(indices[axis])))
                    }
                    Pick::Sum { .. } | Pick::At { .. } => self.number(Form::Picked(pick, None)),
                };
                let indices: Vec<_> = picks.into_iter().map(index).collect();
                self.element(source, &indices, depth)
            }
            Op::Reduce { reducer, source, axes } => {
                let (mut inner, shape) = (indices.to_vec(), self.ir.shape(source));
                axes.iter()
                    .zip(depth..)
                    .for_each(|(axis, number)| inner.insert(axis, self.number(Form::Index(number))));
                let (term, is_negated) = self.element(source, &inner, depth + axes.len());
                let is_kept = is_negated && ![Reducer::Sum, Reducer::Norm].contains(&reducer);
                let form = Form::Reduce(reducer, axes.iter().map(|axis| shape[axis]).collect(), (term, is_kept));
                (self.number(form), is_negated && reducer == Reducer::Sum)
            }
            Op::Literal(_)
            | Op::Unit
            | Op::Input(_)
            | Op::Extent { .. }
            | Op::State(_)
            | Op::Counter { .. }
            | Op::Position
            | Op::Blank
            | Op::View { .. }
            | Op::Update { .. }
            | Op::Collective(_) => (self.number(Form::Of(id, indices.to_vec())), false),
        };
        *self.elements.entry(key).or_insert(element)
    }

    /// An elementwise result, with its signs taken out and its operands sorted wherever that changes nothing.
    #[allow(clippy::wildcard_enum_match_arm)] // Any operation can be left as it is.
    fn map(&mut self, mut operation: Elementwise, ty: Ty, mut operands: Vec<Signed>) -> Signed {
        let take_signs =
            |operands: &mut [Signed]| operands.iter_mut().fold(false, |all, it| all ^ std::mem::take(&mut it.1));
        let is_literal = |element: Element, test: &dyn Fn(&Literal) -> bool| matches!(self.forms[element], Form::Of(id, _) if matches!(&self.ir.graph()[id].op, Op::Literal(it) if test(it)));
        let is_zero = |(element, _): Signed| is_literal(element, &|it| it.floats().1 == 0.0);
        let mut is_negated = false;
        match operation {
            // The negative of an integer may wrap.
            _ if self.ir.types.kind(ty) != Kind::FLOAT => {
                if matches!(operation, Elementwise::Apply(Prim::Eq | Prim::Ne | Prim::And | Prim::Or)) {
                    operands.sort();
                }
                if matches!(operation, Elementwise::Apply(Prim::Eq | Prim::Ne)) && operands.iter().copied().any(is_zero)
                {
                    take_signs(&mut operands);
                }
            }
            Elementwise::Apply(Prim::Neg) => return (operands[0].0, !operands[0].1),
            Elementwise::Apply(prim @ (Prim::Add | Prim::Sub)) => {
                operands[1].1 ^= prim == Prim::Sub;
                operands.sort();
                (operation, is_negated) = (Elementwise::Apply(Prim::Add), operands[0].1);
                operands.iter_mut().for_each(|operand| operand.1 ^= is_negated);
            }
            Elementwise::Apply(Prim::Mul) => {
                is_negated = take_signs(&mut operands);
                let factors = |&operand: &Signed| match &self.forms[operand.0] {
                    Form::Map(own, _, factors) if *own == operation && factors.len() < MOST_FACTORS => factors.clone(),
                    _ => vec![operand],
                };
                operands = operands.iter().flat_map(factors).collect();
                operands.sort();
            }
            Elementwise::Apply(Prim::Div | Prim::Scale | Prim::Recip | Prim::Sin | Prim::Tanh | Prim::Round) => {
                is_negated = take_signs(&mut operands)
            }
            Elementwise::Apply(Prim::Abs | Prim::Cos | Prim::Hypot) => _ = take_signs(&mut operands),
            Elementwise::Apply(Prim::Powi) if is_literal(operands[1].0, &|it| it.floats().1 % 2.0 == 0.0) => {
                operands[0].1 = false
            }
            Elementwise::Select if operands[1].1 == operands[2].1 || is_zero(operands[1]) || is_zero(operands[2]) => {
                is_negated = operands[1..].iter().any(|&side| side.1 && !is_zero(side));
                take_signs(&mut operands[1..]);
            }
            _ => {}
        }
        (self.number(Form::Map(operation, ty, operands)), is_negated)
    }
}

/// Whether each pick follows at most one axis, and none gathers.
fn are_slices(graph: &Graph, picks: &[Pick]) -> bool {
    picks.iter().all(|&pick| match pick {
        Pick::Along { .. } => true,
        Pick::Sum { .. } => false,
        Pick::At { index, in_range } => graph.rank(index) == 0 && graph.rank(in_range) == 0,
    })
}
