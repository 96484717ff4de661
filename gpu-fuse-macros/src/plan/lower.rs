//! Inlines arrays into scalar expressions over loop indices, and cuts them into tasks where that cannot go on.
//!
//! In `x - x.max_keepdim(1)`, the maximum varies with the rows alone. So the task sweeps rows outside and columns
//! inside, and the maximum is a fold nested in it, once for each row.

use super::doubling::{Doubling, doubling};
use super::rows::Rows;
use super::spill::Sizes;
use super::{By, Code, Dim, Indices, Memory, Stmt, Var};
use crate::graph::{Graph, Id, Node, Op, Pick};
use crate::ops::{Prim, Reducer};
use crate::program::{Program, Step};
use crate::types::Ty;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub struct Lowered {
    pub code: Code,
    /// In an order that they could run in.
    pub tasks: Vec<Task>,
    /// For each region, the statements before its tasks and after them.
    pub openings: Vec<Vec<Stmt>>,
    pub closings: Vec<Vec<Stmt>>,
    pub body: Vec<Step>,
    /// The array that each inlined fold computes, where that could be kept in memory instead.
    pub origins: HashMap<Id, Id>,
}

pub struct Task {
    pub region: usize,
    /// The spaces that it sweeps, outermost first: none for one element, or two for rows.
    pub nest: Vec<usize>,
    pub work: Work,
}

#[derive(Clone, Copy)]
pub enum Work {
    /// A load of one element.
    Read(Id),
    /// An outermost fold.
    Total(Id),
    /// `turn` is `None` if nothing else reads or writes the buffer. Otherwise, later turns overwrite earlier ones.
    Store { place: Id, value: Id, turn: Option<usize> },
}

/// One index into an array: a `Dim` with its operand, and a guard if it may be out of range. A guard vouches for its
/// own term alone, so it can be dropped with that term.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Term {
    pub dim: Dim,
    pub operand: Option<Id>,
    pub guard: Id,
}

impl Term {
    pub fn fixed(offset: Id) -> Term {
        Term { dim: Dim { by: By::Nothing, scale: Graph::ZERO, offset }, operand: None, guard: Graph::TRUE }
    }

    pub fn computed(index: Id) -> Term {
        Term {
            dim: Dim { by: By::Operand, scale: Graph::ONE, offset: Graph::ZERO },
            operand: Some(index),
            guard: Graph::TRUE,
        }
    }

    fn along(var: Var) -> Term {
        Term {
            dim: Dim { by: By::Var(var), scale: Graph::ONE, offset: Graph::ZERO },
            operand: None,
            guard: Graph::TRUE,
        }
    }
}

/// Where an array is evaluated: in which region, within which sweeps, and at which index.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Point {
    pub region: usize,
    pub nest: Vec<usize>,
    pub terms: Vec<Term>,
}

pub struct Lowering<'p> {
    pub program: &'p Program,
    pub out: Lowered,
    pub doubled: BTreeMap<usize, Doubling>,
    /// The value that the idle side of a doubled buffer gets, by the `State` on its other side.
    pub ahead: HashMap<Id, Id>,
    kept: &'p BTreeSet<Id>,
    sizes: Sizes,
    /// The buffer of each storage that has needed one, and of each array that is kept.
    pub homes: HashMap<usize, usize>,
    pub scratch: HashMap<Id, usize>,
    values: HashMap<Point, HashMap<Id, Id>>,
    rows: Rows,
    uniform_tasks: BTreeSet<Id>,
}

pub fn lower(program: &Program, kept: &BTreeSet<Id>) -> Lowered {
    let code = Code {
        graph: program.graph.clone(),
        buffers: Vec::new(),
        accesses: Vec::new(),
        spaces: Vec::new(),
        indices: Vec::new(),
    };
    let none = vec![Vec::new(); program.regions.len()];
    let out = Lowered {
        code,
        tasks: Vec::new(),
        openings: none.clone(),
        closings: none,
        body: Vec::new(),
        origins: HashMap::new(),
    };
    let mut lowering = Lowering {
        program,
        out,
        doubled: doubling(program),
        ahead: HashMap::new(),
        kept,
        sizes: Sizes::of(program),
        homes: HashMap::new(),
        scratch: HashMap::new(),
        values: HashMap::new(),
        rows: Rows::of(&program.graph),
        uniform_tasks: BTreeSet::new(),
    };
    let mut body = program.body.clone();
    Step::conditions(&mut body, &mut |condition| *condition = lowering.scalar(*condition));
    (0..program.regions.len()).for_each(|region| lowering.commit(region));
    Lowered { body, ..lowering.out }
}

/// The position of `item` in `table`, to which it is added if need be.
pub fn enrol<T: PartialEq>(table: &mut Vec<T>, item: T) -> usize {
    table.iter().position(|known| *known == item).unwrap_or_else(|| {
        table.push(item);
        table.len() - 1
    })
}

impl<'p> Lowering<'p> {
    pub fn node(&self, id: Id) -> &'p Node {
        &self.program.graph[id]
    }

    /// `Graph::calculate`, on operands that may vary with loop indices.
    pub fn calculate(&mut self, prim: Prim, a: Id, b: Id) -> Id {
        let id = self.out.code.graph.calculate(prim, a, b);
        let Node { op, args, ty, region, .. } = self.out.code.graph[id].clone();
        if id == a || id == b { id } else { self.out.code.add(op, args, ty, region) }
    }

    /// A value of rank 0, which is computed once, in its own region.
    pub fn scalar(&mut self, id: Id) -> Id {
        if self.program.graph.on_host(id) {
            return id;
        }
        self.memoised(id, &Point { region: self.node(id).region, nest: Vec::new(), terms: Vec::new() })
    }

    pub fn value(&mut self, id: Id, at: &Point) -> Id {
        match self.node(id) {
            node if node.shape.is_empty() => self.scalar(id),
            node if self.kept.contains(&id) || matches!(node.op, Op::SegmentSum | Op::CumSum) => self.stored(id, at),
            _ => self.memoised(id, at),
        }
    }

    pub fn memoised(&mut self, id: Id, at: &Point) -> Id {
        if let Some(&known) = self.values.get(at).and_then(|values| values.get(&id)) {
            return known;
        }
        let value = self.compute(id, at);
        self.values.entry(at.clone()).or_default().insert(id, value);
        value
    }

    fn compute(&mut self, id: Id, at: &Point) -> Id {
        let node = self.node(id);
        match node.op {
            Op::State(storage) => self.state(id, storage, at),
            Op::Position => self.position(&[Graph::ONE], at),
            Op::View(_) => {
                let terms = self.picked(node, at);
                self.value(node.args[0], &Point { terms, ..at.clone() })
            }
            Op::Update(_) => self.updated(node, at),
            Op::Reduce(reducer, axes) => self.reduced(id, reducer, axes, at),
            Op::SegmentSum | Op::CumSum => self.running(node, at),
            _ => {
                let args = node.args.iter().map(|&arg| self.value(arg, at)).collect();
                self.out.code.add(node.op.clone(), args, node.ty, 0)
            }
        }
    }

    /// The index into the source of a view, or into the old array of an update, that corresponds to `at`.
    pub fn picked(&mut self, node: &Node, at: &Point) -> Vec<Term> {
        let term = |(pick, a, b): (Pick, Id, Id)| match pick {
            Pick::Along(axis) => {
                let Dim { by, scale, offset } = at.terms[axis].dim;
                let (scale, moved) = (self.calculate(Prim::Mul, scale, b), self.calculate(Prim::Mul, offset, b));
                Term { dim: Dim { by, scale, offset: self.calculate(Prim::Add, a, moved) }, ..at.terms[axis] }
            }
            Pick::At => {
                let (index, mut guard) = (self.value(a, at), self.value(b, at));
                // Indices that need no check of their own are in range only where `at` is.
                if guard == Graph::TRUE {
                    guard = at.terms.iter().fold(guard, |all, term| self.calculate(Prim::And, all, term.guard));
                }
                let term = if self.out.code.graph.on_host(index) { Term::fixed(index) } else { Term::computed(index) };
                Term { guard, ..term }
            }
        };
        node.picks().into_iter().map(term).collect()
    }

    /// An update that is read rather than committed: a choice between the window and the rest.
    fn updated(&mut self, node: &Node, at: &Point) -> Id {
        let (old, new) = (node.args[0], node.args[1]);
        let (mut inside, mut terms) = (Graph::TRUE, Vec::new());
        for (axis, (pick, start, _)) in node.picks().into_iter().enumerate() {
            let term = at.terms[axis];
            let test = match pick {
                Pick::Along(own) if start == Graph::ZERO && self.node(new).shape[own] == node.shape[axis] => {
                    terms.push(term);
                    continue;
                }
                Pick::Along(own) => {
                    let moved = Term {
                        dim: Dim { offset: self.calculate(Prim::Sub, term.dim.offset, start), ..term.dim },
                        ..term
                    };
                    let index = self.index(moved, at);
                    let guard = self.calculate(Prim::Lt, index, self.node(new).shape[own]);
                    terms.push(Term { guard, ..moved });
                    guard
                }
                Pick::At => {
                    let (index, chosen) = (self.index(term, at), self.scalar(start));
                    self.calculate(Prim::Eq, index, chosen)
                }
            };
            inside = self.calculate(Prim::And, inside, test);
        }
        let sides = [self.value(new, &Point { terms, ..at.clone() }), self.value(old, at)];
        self.out.code.add(Op::Select, [inside].into_iter().chain(sides).collect(), node.ty, 0)
    }

    fn index(&mut self, term: Term, at: &Point) -> Id {
        self.position(&[Graph::ONE], &Point { terms: vec![term], ..at.clone() })
    }

    /// The row-major position of `at` in an array of `shape`, whose first extent does not matter.
    fn position(&mut self, shape: &[Id], at: &Point) -> Id {
        match at.terms[..] {
            [Term { dim: Dim { by: By::Nothing, offset, .. }, .. }] => offset,
            [Term { dim: Dim { scale, offset, .. }, operand: Some(operand), .. }] => {
                let scaled = self.calculate(Prim::Mul, operand, scale);
                self.calculate(Prim::Add, scaled, offset)
            }
            _ => {
                let buffers = &self.out.code.buffers;
                let known =
                    buffers.iter().position(|buffer| buffer.memory == Memory::Positions && buffer.shape == shape);
                let buffer = known.unwrap_or_else(|| self.buffer("positions", Ty::Usize, shape, Memory::Positions));
                let terms: Vec<_> = at.terms.iter().map(|&term| Term { guard: Graph::TRUE, ..term }).collect();
                self.place(buffer, &terms, 0)
            }
        }
    }

    fn reduced(&mut self, id: Id, reducer: Reducer, axes: u8, at: &Point) -> Id {
        let (node, source) = (self.node(id), self.node(id).args[0]);
        let of_term = |term: &Term| {
            let own = if let By::Var(var) = term.dim.by { Indices::of(var) } else { Indices::default() };
            term.operand.into_iter().chain([term.guard]).fold(own, |all, id| all.and(self.out.code.indices(id)))
        };
        let indices = at.terms.iter().map(of_term).fold(Indices::default(), Indices::and);
        let depth = indices.depth();
        let enclosing: usize = at.nest[..depth].iter().map(|&space| self.out.code.spaces[space].len()).sum();
        let is_gathered = at.terms.iter().any(|term| term.operand.is_some() && of_term(term).depth() > 0);
        let may_store = self.sizes.may_store(&node.shape);
        if (indices.count() < enclosing || is_gathered) && may_store || depth >= Indices::MAX_DEPTH {
            return self.stored(id, at);
        }

        let shape = &self.node(source).shape;
        let mut inner = Point { region: at.region, nest: at.nest[..depth].to_vec(), terms: Vec::new() };
        let mut outer_terms = at.terms.iter().copied();
        inner.terms.extend((0..shape.len()).map(|axis| match axes >> axis & 1 {
            0 => outer_terms.next().expect("a term for each axis that is kept"),
            _ => Term::fixed(Graph::ZERO),
        }));
        let rows = if depth == 0 { self.rows.choose(source, shape, axes) } else { 0 };
        for group in [rows, axes & !rows].into_iter().filter(|&group| group != 0) {
            self.open(&mut inner, shape, group);
        }
        let mut args = vec![self.value(source, &inner)];
        if reducer.finds_position() {
            let reduced = (0..shape.len()).filter(|axis| axes >> axis & 1 == 1);
            let (extents, terms): (Vec<_>, _) = reduced.map(|axis| (shape[axis], inner.terms[axis])).unzip();
            args.push(self.position(&extents, &Point { terms, ..inner.clone() }));
        }
        let op = Op::Fold { reducer, depth, space: inner.nest[depth], columns: inner.nest.get(depth + 1).copied() };
        let fold = self.out.code.add(op, args, node.ty, at.region);
        if depth == 0 {
            self.uniform_task(fold, Task { region: at.region, nest: inner.nest, work: Work::Total(fold) });
        } else if may_store {
            self.out.origins.insert(fold, id);
        }
        fold
    }

    pub fn uniform_task(&mut self, id: Id, task: Task) {
        if self.uniform_tasks.insert(id) {
            self.out.tasks.push(task);
        }
    }

    /// A `segment_sum` or a `cumsum`, in the task that stores it.
    fn running(&mut self, node: &Node, at: &Point) -> Id {
        let mut inner = at.clone();
        self.open(&mut inner, &self.node(node.args[0]).shape, 1);
        let (value, space) = (self.value(node.args[0], &inner), inner.nest[1]);
        let Some(&offsets) = node.args.get(1) else {
            return self.out.code.add(Op::Prefix { space }, vec![value], node.ty, at.region);
        };
        // The kernel searches the offsets, so they must be in memory.
        let mut all = Point { nest: Vec::new(), ..at.clone() };
        self.open(&mut all, &self.node(offsets).shape, 1);
        let mut load = self.value(offsets, &all);
        let code = &self.out.code;
        let is_plain =
            |access: usize| code.graph[load].args.is_empty() && code.buffer_of(access).memory != Memory::Positions;
        if !code.access_of(load).is_some_and(is_plain) {
            load = self.stored(offsets, &all);
        }
        let offsets = self.out.code.access_of(load).expect("it is a load");
        self.out.code.add(Op::Segment { offsets, space }, vec![value], node.ty, at.region)
    }

    /// Adds a sweep over the `axes` of `shape`, and points those axes of `at` along it.
    fn open(&mut self, at: &mut Point, shape: &[Id], axes: u8) {
        let mut swept: Vec<_> = (0..shape.len()).filter(|axis| axes >> axis & 1 == 1).collect();
        if swept.iter().any(|&axis| shape[axis] != Graph::UNIT) {
            swept.retain(|&axis| shape[axis] != Graph::UNIT);
        }
        let space = enrol(&mut self.out.code.spaces, swept.iter().map(|&axis| shape[axis]).collect());
        for (own, axis) in swept.into_iter().enumerate() {
            at.terms[axis] = Term::along(Var { depth: at.nest.len(), space, axis: own });
        }
        at.nest.push(space);
    }

    /// Sweeps all of an array of `shape` whose elements are those of `id`.
    pub fn everywhere(&mut self, id: Id, shape: &[Id], region: usize) -> Point {
        let mut at = Point { region, nest: Vec::new(), terms: vec![Term::fixed(Graph::ZERO); shape.len()] };
        let axes = (1 << shape.len()) - 1;
        let rows = self.rows.choose(id, shape, axes);
        [rows, axes & !rows].into_iter().filter(|&group| group != 0).for_each(|group| self.open(&mut at, shape, group));
        at
    }
}
