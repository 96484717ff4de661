//! Loops like those of a language model, whose short sweeps the compiler joins or replicates.

use super::{Generator, Variable};
use crate::ast::{Expr, Extent, Head, Pick, Stmt};
use crate::number::{Num, Ty};

fn along(name: &str, x: Expr, axis: i64) -> Expr {
    Expr::Method(name.into(), vec![x, Expr::int(axis)])
}

impl Generator {
    fn mutable_of_rank(&mut self, rank: usize) -> Option<Variable> {
        let fits =
            |it: &Variable| it.of.ty != Ty::Bool && it.of.shape.len() == rank && !it.of.shape.contains(&Extent::Unit);
        self.random.pick_any(self.variables().into_iter().filter(|it| it.mutable && fits(it)))
    }

    fn counted(&mut self, name: String, end: Expr, body: Vec<Stmt>) -> Option<Vec<Stmt>> {
        let range = Box::new([Expr::Bare(Ty::Usize, Num::Int(0)), end]);
        self.names += 1;
        Some(vec![Stmt::Loop { label: self.names, head: Head::For { name, range, reversed: false, step: 1 }, body }])
    }

    /// Each turn normalises a vector, and multiplies it by one matrix or two.
    pub(super) fn layers(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let (Variable { name, of, .. }, counter) = (self.mutable_of_rank(1)?, self.name("i"));
        let (mut value, mut extent) = (Expr::Name(name.clone()), of.shape[0]);
        for rows in self.random.percent(70).then(|| self.any_extent()).into_iter().chain([of.shape[0]]) {
            let centred = Expr::call("-", [value.clone(), Expr::call(self.random.word("sum max"), [value])]);
            let divisor = Expr::Bare(of.ty, of.ty.number(3));
            let costly = Expr::call("+", [Expr::call("%", [centred, divisor]), self.expr(&of.shaped(&[extent]), 0)]);
            (value, extent) = (Expr::call("dot", [self.expr(&of.shaped(&[rows, extent]), 0), costly]), rows);
        }
        let body = vec![Stmt::Assign { name, picks: vec![], op: self.random.pick(&["", "+"]), value }];
        self.counted(counter, Expr::Literal(Ty::Usize, Num::Int(3)), body)
    }

    /// Each turn adds a matrix to a cache, and each of its rows attends to those so far.
    pub(super) fn decoding(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let (Variable { name, of, .. }, [cache, counter]) =
            (self.mutable_of_rank(2)?, ["v", "i"].map(|it| self.name(it)));
        let (turns, x, at) = (self.any_extent(), Expr::Name(name.clone()), Expr::Name(counter.clone()));
        let start = self.expr(&of.shaped(&[of.shape[0], turns, of.shape[1]]), 0);
        let end = Expr::call("+", [at.clone(), Expr::int(1)]);
        let seen = Expr::Name(cache.clone()).index(vec![Pick::ALL, Pick::Range(None, Some(end))]);
        let scores = along("sum_axis", Expr::call("*", [seen.clone(), along("insert_axis", x.clone(), 1)]), 2);
        let shares = Expr::call("-", [scores.clone(), along("max_keepdim", scores, 1)]);
        let attended = along("sum_axis", Expr::call("*", [along("insert_axis", shares, 2), seen]), 1);
        let axis = self.random.below(2);
        let value = Expr::call("%", [self.shuffled(attended, axis, 2), Expr::Bare(of.ty, of.ty.number(5))]);
        let body = vec![
            Stmt::Assign { name: cache.clone(), picks: vec![Pick::ALL, Pick::At(at)], op: "+", value: x },
            Stmt::Assign { name, picks: vec![], op: "", value },
        ];
        let end = self.length(turns).cast(Ty::Usize);
        Some(
            [vec![Stmt::Let { mutable: true, bindings: vec![(cache, start)] }], self.counted(counter, end, body)?]
                .concat(),
        )
    }
}
