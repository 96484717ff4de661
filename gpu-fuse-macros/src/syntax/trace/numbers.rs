//! Complex numbers, and the bits of floats.

use super::scope::Value;
use super::typing::Subject;
use super::{At, Tracer, error};
use crate::array_ir::NodeId;
use crate::ops::{Literal, Prim};
use crate::syntax::host::LocalId;
use crate::syntax::signature::{behind_reference, element};
use crate::syntax::tree::{as_path, complex_constructor, unwrap};
use crate::types::{Kind, Ty};
use proc_macro2::Ident;
use syn::{Expr, GenericArgument, Member, PathArguments, Result};

/// A function of a type that takes device values.
#[derive(Clone, Copy)]
pub enum Constructor {
    Complex,
    Cis,
    /// Of this float type, from this integer type.
    FromBits(Ty, Ty),
}

const BITS: [(Ty, Ty); 2] = [(Ty::F32, Ty::U32), (Ty::F64, Ty::U64)];

impl Constructor {
    pub fn at(function: &Expr) -> Option<Constructor> {
        if let Some(name) = complex_constructor(function) {
            return Some(if name == "new" { Constructor::Complex } else { Constructor::Cis });
        }
        let [owner, name] = &as_path(function)?[..] else { return None };
        let &(float, bits) = BITS.iter().find(|(float, _)| Ty::named(&owner.to_string()) == Some(*float))?;
        (name == "from_bits").then_some(Constructor::FromBits(float, bits))
    }
}

impl<'a> Tracer<'a> {
    pub(super) fn construct(&mut self, constructor: Constructor, function: &Expr, args: &[&'a Expr]) -> Result<NodeId> {
        let operands = args.iter().map(|arg| self.array(arg)).collect::<Result<Vec<_>>>()?;
        let parts = match (constructor, &operands[..]) {
            (Constructor::FromBits(float, bits), &[x]) => {
                self.expect_type(x, bits, "`from_bits`", args[0])?;
                return Ok(self.ir.with_bits(x, float));
            }
            (Constructor::Complex, &[re, im]) => [re, im],
            (Constructor::Cis, &[angle]) => {
                self.expect_kind(angle, Kind::FLOAT, Subject::Named(&"cis"), args[0])?;
                [Prim::Cos, Prim::Sin].map(|prim| self.ir.apply(prim, &[angle]))
            }
            _ => {
                return error(
                    function,
                    "wrong number of arguments; write `Complex::new(re, im)`, `Complex::cis(angle)` or `from_bits(bits)`",
                );
            }
        };
        self.agree(parts[0], parts[1], Subject::Noun("a complex number"), function)?;
        self.expect_kind(parts[0], Kind::FLOAT, Subject::Noun("a complex number"), args[0])?;
        if let Some(ty) = self.written_part(function) {
            self.expect_type(parts[0], ty, "the type argument", args[0])?;
        }
        Ok(self.ir.apply(Prim::Complex, &parts))
    }

    /// The `T` of `Complex::<T>::new`.
    fn written_part(&self, function: &Expr) -> Option<Ty> {
        let Expr::Path(path) = unwrap(function) else { return None };
        let PathArguments::AngleBracketed(arguments) = &path.path.segments.iter().nth_back(1)?.arguments else {
            return None;
        };
        let GenericArgument::Type(ty) = arguments.args.first()? else { return None };
        element(ty, &self.scope.types.elements)
    }

    pub(super) fn bits_of(&mut self, x: NodeId, at: At) -> Result<NodeId> {
        match BITS.iter().find(|(float, _)| *float == self.ir.ty(x)) {
            Some(&(_, bits)) => Ok(self.ir.bits_of(x, bits)),
            None => error(at, "`to_bits` needs an `f32` or an `f64`; cast this, as in `(x as f32).to_bits()`"),
        }
    }

    /// `z.re` or `z.im`.
    pub(super) fn complex_part(&mut self, z: NodeId, member: &Member) -> Option<Value<'a>> {
        let position = ["re", "im"].iter().position(|part| matches!(member, Member::Named(name) if name == part))?;
        self.ir.types.require(self.ir.ty(z), Kind::COMPLEX).then(|| Value::Array(self.ir.parts(z)[position]))
    }

    /// A host value that is complex. Its parts are two inputs.
    pub(super) fn host_complex(&mut self, local: LocalId) -> NodeId {
        let known = self.locals[local].number.filter(|&z| self.ir.on_host(z));
        known.unwrap_or_else(|| self.read_complex(local))
    }

    fn read_complex(&mut self, local: LocalId) -> NodeId {
        let written = self.locals[local]
            .written
            .as_ref()
            .and_then(|ty| element(behind_reference(ty).1, &self.scope.types.elements));
        let (at, ty) =
            (self.host.locals[local].spans[1], written.map_or_else(|| self.ir.types.fresh(Kind::FLOAT), Ty::real));
        let parts = ["re", "im"].map(|name| {
            let part = self.host_field(local, &Member::Named(Ident::new(name, at)));
            self.locals[part].ty = Some(ty);
            self.number(part)
        });
        *self.locals[local].number.insert(self.ir.apply(Prim::Complex, &parts))
    }

    /// Whether `id` is real and can stand for a complex number of type `ty`. If so, it now has the type of its parts.
    pub(super) fn mixes_with(&mut self, id: NodeId, ty: Ty) -> bool {
        let ty = self.ir.types.find(ty);
        ty.is_complex() && !self.kind(id).overlaps(Kind::COMPLEX) && self.ir.types.unify(self.ir.ty(id), ty.real())
    }

    /// `id`, or the complex number that it stands for where one of type `ty` is wanted.
    pub(super) fn promoted(&mut self, id: NodeId, ty: Ty) -> NodeId {
        if !self.mixes_with(id, ty) {
            return id;
        }
        let zero = self.ir.literal(Literal::Int(0), self.ir.ty(id));
        self.ir.apply(Prim::Complex, &[id, zero])
    }

    /// Gives all of `values` one type, which is complex if any of them is.
    pub(super) fn make_alike(&mut self, values: &mut [NodeId], subject: Subject, at: At) -> Result<()> {
        if let Some(ty) = values.iter().map(|&id| self.ir.ty(id)).find(|ty| ty.is_complex()) {
            values.iter_mut().for_each(|id| *id = self.promoted(*id, ty));
        }
        values[1..].iter().try_for_each(|&id| self.agree(values[0], id, subject, at))
    }

    /// Makes the types of two operands one, or lets a real one meet a complex one.
    pub(super) fn mix(&mut self, a: NodeId, b: NodeId, subject: Subject, at: At) -> Result<()> {
        if self.mixes_with(a, self.ir.ty(b)) || self.mixes_with(b, self.ir.ty(a)) {
            Ok(())
        } else {
            self.agree(a, b, subject, at)
        }
    }
}
