//! The CUDA kernel. A thread takes a *batch* of elements at once, which are its lanes.
//!
//! The runtime puts its header before this text, and defines for each launch the domains `D0…`, the accesses' modes
//! `M0…` and the type parameters `T0…`. After the text it puts the function `specialise`.

mod outline;
mod print;

use crate::backend::lanes::Nesting;
use crate::loop_ir::{DomainId, Layout, Plan};

pub fn cuda(plan: &Plan, layout: &Layout) -> String {
    print::print(plan, layout, &outline::outline(plan))
}

/// The kernel's name. NVRTC takes only ASCII, and none of its own names.
pub fn entry(plan: &Plan) -> String {
    format!("fuse_{}", plan.interface.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// The nesting within a sweep of `domain`.
fn enter<'a>(at: &Nesting<'a>, domain: DomainId) -> Nesting<'a> {
    at.enter(domain, at.plan.kind(domain).is_batched())
}
