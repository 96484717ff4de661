//! The order of the passes, from a traced program to the text of its kernels.

use crate::array_ir::Program;
use crate::backend::{self, Tables};
use crate::contract::{MAX_ARGUMENT_BYTES, WORD_BYTES};
use crate::loop_ir::{Layout, Plan, Tasks};
use crate::passes::Policy;
use crate::verdict::Verdict;
use crate::{passes, schedule};
use std::fmt::Display;
use std::ops::Range;

pub struct Compiled {
    pub plan: Plan,
    pub layout: Layout,
    /// They hold the CUDA kernel.
    pub tables: Tables,
    pub cpu: String,
}

/// What is done after each pass.
pub struct Watcher<'w> {
    pub verifies: bool,
    /// It is given the pass's name, and what that has made.
    pub show: &'w mut (dyn FnMut(&'static str, &dyn Display) + Send),
}

/// What a function is between two passes.
trait Ir: Display {
    fn verify(&self) -> Verdict;
}

impl Ir for Program {
    fn verify(&self) -> Verdict {
        Program::verify(self)
    }
}

impl Ir for Tasks {
    fn verify(&self) -> Verdict {
        Tasks::verify(self)
    }
}

impl Ir for Plan {
    fn verify(&self) -> Verdict {
        Plan::verify(self)
    }
}

impl Watcher<'_> {
    fn after(&mut self, pass: &'static str, form: &impl Ir) {
        (self.show)(pass, form);
        if self.verifies
            && let Err(broken) = form.verify()
        {
            panic!("gpu-fuse has a bug: after `{pass}`, {broken}\n\n{form}");
        }
    }
}

/// The kernel of a function. If that does not suit every call, a second follows, which does.
pub fn compile(program: Program, watcher: Watcher) -> Vec<Compiled> {
    // Passes recurse along chains of values, which may be thousands long.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, || run(program, watcher));
        thread.expect("a thread for the passes").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn run(mut program: Program, mut watcher: Watcher) -> Vec<Compiled> {
    watcher.after("trace", &program);
    passes::differentiate(&mut program);
    watcher.after("differentiate", &program);
    // The policies are tried in turn. Arguments that must be uploaded cost a copy, and bar a call from CUDA graphs.
    let mut plans = Vec::new();
    let chosen = [Policy::Generous, Policy::Frugal, Policy::Compact].into_iter().find_map(|policy| {
        let plan = plan(program.clone(), policy, &mut watcher);
        let layout = schedule::lay_out_arguments(&plan);
        (watcher.show)("lay_out_arguments", &layout.show(&plan));
        plans.push((plan, layout));
        first_complete(&plans, |layout| !layout.is_uploaded())
    });
    let chosen = chosen.or_else(|| first_complete(&plans, |layout| WORD_BYTES * layout.words <= MAX_ARGUMENT_BYTES));
    let compiled = |(plan, layout): (Plan, Layout)| {
        let (cuda, cpu) = (backend::cuda(&plan, &layout), backend::cpu(&plan, &layout));
        (watcher.show)("cuda", &cuda);
        (watcher.show)("cpu", &cpu);
        Compiled { tables: backend::tables(&plan, &layout, &cuda), plan, layout, cpu }
    };
    // If none fits, the front end reports the size of the smallest.
    plans.drain(chosen.unwrap_or(plans.len() - 1..plans.len())).map(compiled).collect()
}

/// The first run of plans that each fit, and whose last suits every call.
fn first_complete(plans: &[(Plan, Layout)], fits: impl Fn(&Layout) -> bool) -> Option<Range<usize>> {
    let may_decline = |plan: &Plan| {
        plan.interface.suits.is_some() || plan.scratch_buffers().iter().any(|&it| plan.graph.buffers[it].is_optional())
    };
    let last = plans.iter().position(|(plan, layout)| fits(layout) && !may_decline(plan))?;
    Some(plans[..last].iter().rposition(|(_, layout)| !fits(layout)).map_or(0, |before| before + 1)..last + 1)
}

fn plan(mut program: Program, policy: Policy, watcher: &mut Watcher) -> Plan {
    macro_rules! pass {
        ($module:ident::$pass:ident, $form:ident $(, $option:expr)?) => {
            $module::$pass(&mut $form $(, $option)?);
            watcher.after(stringify!($pass), &$form);
        };
    }
    pass!(passes::simplify, program, policy != Policy::Compact);
    pass!(passes::remove_dead_commits, program);
    pass!(passes::write_in_place, program, policy);
    pass!(passes::double_buffer, program);
    pass!(passes::store, program, policy);

    // Only the sweeps show which reductions would be computed twice, and which loops have rows that never meet.
    let mut plan = loop {
        let mut tasks = schedule::lower(&program, policy);
        watcher.after("lower", &tasks);
        pass!(schedule::fuse, tasks);
        let mut plan = schedule::nest(tasks);
        watcher.after("nest", &plan);
        pass!(schedule::prune, plan);
        if schedule::store_repeated(&mut program, &plan, policy) {
            watcher.after("store_repeated", &program);
        } else if schedule::split_into_rows(&mut program, &plan, policy) {
            watcher.after("split_into_rows", &program);
        } else {
            break plan;
        }
    };
    pass!(schedule::skip_idle_stores, plan);
    pass!(schedule::interchange, plan);
    pass!(schedule::join_rows, plan);
    pass!(schedule::store_in_strips, plan);
    pass!(schedule::prune, plan);
    pass!(schedule::store_by_columns, plan, policy);
    pass!(schedule::relax_checks, plan);
    pass!(schedule::branch, plan);
    pass!(schedule::solo, plan);
    pass!(schedule::replicate_tables, plan);
    pass!(schedule::reuse_scratch, plan);
    pass!(schedule::place_barriers, plan);
    pass!(schedule::find_accesses, plan);
    pass!(schedule::keep_on_chip, plan);
    pass!(schedule::reuse_within_rows, plan);
    plan
}
