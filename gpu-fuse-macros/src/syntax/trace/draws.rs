//! `random.uniform(shape)` and its like.

use super::scope::Value;
use super::{Tracer, error};
use crate::array_ir::NodeId;
use crate::ops::Prim;
use crate::types::{Kind, Ty};
use proc_macro2::Ident;
use syn::{AngleBracketedGenericArguments, Error, Expr, Result};

impl<'a> Tracer<'a> {
    pub(super) fn draw(
        &mut self,
        prim: Prim,
        name: &Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
    ) -> Result<NodeId> {
        let &[random, shape] = args else {
            return error(
                name,
                format!("wrong number of arguments; write `random.{name}(shape)`, where `[]` gives a scalar"),
            );
        };
        let Value::Random(generator) = self.borrowed(random)?.0 else {
            return error(
                random,
                "a draw changes this `Random`, so it must be reached through a `&mut`, and through no list",
            );
        };
        let mark = self.ir.deferred_mark();
        let (shape, ty) = (
            self.written_shape(shape)?,
            self.ir.types.fresh(if prim == Prim::Bits { Kind::INTEGER } else { Kind::FLOAT }),
        );
        let turns: Vec<_> = self.loops.iter().filter_map(|it| it.turn).collect();
        let id = self.ir.draw(prim, generator.key, &turns, shape, ty);
        self.ir.settle_deferred(mark, &[id]);
        self.apply_type_argument(id, types, name)?;
        self.drawn_bits.extend((prim == Prim::Bits).then(|| (id, name.span())));
        Ok(id)
    }

    /// Bits that have met no type are `u32`.
    pub(super) fn settle_bits(&mut self) -> Result<()> {
        for &(id, span) in &self.drawn_bits {
            if !self.ir.types.unify(self.ir.ty(id), Ty::U32) && !matches!(self.ir.ty(id), Ty::U64 | Ty::Usize) {
                return Err(Error::new(span, "`bits` gives `u32` or `u64`; write `bits::<u32>(shape)`, and cast that"));
            }
        }
        Ok(())
    }
}
