//! The codes by which a kernel says where it has faulted, and on which numbers. `contract.rs` has their layout.

use super::Builder;
use crate::array_ir::{NodeId, Site};
use crate::contract::{Problem, fault};
use crate::ops::{Literal, Prim};
use crate::types::Ty;
use std::cmp::Reverse;

impl Builder {
    /// The code of a fault at the current place. `message` shows `values`, which are `usize`.
    pub(super) fn fault_code(&mut self, problem: Problem, message: String, values: &[NodeId]) -> NodeId {
        let extent = values.get(1).copied().filter(|&second| self.on_host(second));
        let site = Site { problem, message, place: self.place.clone(), extent, is_chosen: self.is_in_choice() };
        let code = self.literal(Literal::Int(0), Ty::Fault);
        self.sites.push((site, code));
        let detail = match values[..values.len() - usize::from(extent.is_some())] {
            [] => return code,
            [only] => self.biased(only, fault::DETAIL_BITS),
            [first, second, ..] => {
                let [first, second] = [first, second].map(|value| self.biased(value, fault::DETAIL_BITS / 2));
                let shift = self.integer((fault::DETAIL_BITS / 2).into(), Ty::U32);
                let high = self.unchecked(Prim::Shl, &[first, shift]);
                self.unchecked(Prim::Or, &[high, second])
            }
        };
        self.unchecked(Prim::Or, &[code, detail])
    }

    /// `value` as a signed number of so many `bits`, or the nearest to it.
    fn biased(&mut self, value: NodeId, bits: u32) -> NodeId {
        let bias = i128::from(fault::bias(bits));
        let ([low, high, bias], signed) =
            ([1 - bias, bias - 1, bias].map(|it| self.integer(it, Ty::I64)), self.cast(value, Ty::I64));
        let kept = self.unchecked(Prim::Clamp, &[signed, low, high]);
        let raised = self.unchecked(Prim::Add, &[kept, bias]);
        self.cast(raised, Ty::Fault)
    }

    /// Whether the codes can tell all the sites apart.
    pub fn has_too_many_sites(&self) -> bool {
        self.sites.len() > fault::MOST_SITES
    }

    /// Gives each site its number. An assertion may guard what follows it, and may fail because of what came before.
    /// So those three are reported in the order of the source.
    pub(super) fn number_sites(&mut self) {
        let mut assertions = 0;
        let mut sites: Vec<_> = std::mem::take(&mut self.sites)
            .into_iter()
            .map(|(site, code)| {
                let precedence = (Reverse(assertions), site.problem, Reverse(code));
                assertions += usize::from(site.problem == Problem::Assertion);
                (precedence, site, code)
            })
            .collect();
        sites.sort_by_key(|&(precedence, ..)| precedence);
        for (_, site, code) in sites {
            self.program.sites.push(site);
            self.program.graph.set_integer(code, (self.program.sites.len() as i128) << fault::DETAIL_BITS);
        }
    }
}
