//! Plan to code. Generated text holds only what is particular to the expression: sweeps, reductions, barriers,
//! threads and SIMD are written once, by hand, in the runtime.

mod cpu;
mod cuda;
mod host;
mod lanes;
mod rust;
mod tables;

pub use host::{function, host};

use crate::graph::{Graph, Id};
use crate::plan::{Plan, layout};
use crate::program::Program;
use crate::types::Ty;

/// All that the host's code needs of a plan.
pub struct Kernel {
    /// The program's graph, with the host values that planning added.
    pub graph: Graph,
    /// Rust items: the static `__PLAN`, and the function `__kernel`, which runs it on the CPU.
    pub items: String,
    /// The host values that the plan refers to by position.
    pub values: Vec<Id>,
    pub words: usize,
}

pub fn kernel(program: &Program, plan: &Plan) -> Kernel {
    let layout = layout(plan);
    let (tables, values) = tables::tables(program, plan, &layout, &cuda::cuda(program, plan, &layout));
    Kernel {
        graph: plan.code.graph.clone(),
        items: tables + &cpu::cpu(program, plan, &layout),
        values,
        words: layout.words,
    }
}

/// The type of arithmetic on `ty`, which Rust and the CUDA header spell alike.
fn computed(ty: Ty) -> String {
    if let Ty::Generic(_) = ty { format!("Compute<{ty}>") } else { ty.computed().to_string() }
}

/// Source text, indented by its braces.
#[derive(Default)]
struct Text {
    text: String,
    depth: usize,
}

impl Text {
    fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(["  ".repeat(self.depth).as_str(), line, "\n"]);
        self.depth += usize::from(line.ends_with('{'));
    }
}

macro_rules! put {
    ($printer:expr, $($line:tt)*) => {{
        let line = format!($($line)*);
        $printer.out.line(&line)
    }};
}
use put;

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
