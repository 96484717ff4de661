//! Removes the commits whose values never reach a result or a condition. The work that only they needed goes with them.
//!
//! ```text
//! for _ in 0..n { z = y * norm(a);   *y += 1.0 }
//! ```
//! where nothing reads `z`, becomes
//! ```text
//! for _ in 0..n { *y += 1.0 }
//! ```

use crate::array_ir::{Node, Op, Program};
use std::collections::{BTreeSet, HashSet};

pub fn remove_dead_commits(program: &mut Program) {
    let committed = |wanted: &dyn Fn(_, _) -> bool| -> Vec<_> {
        program.commits().filter(|(_, it)| wanted(it.storage, it.join)).map(|(_, it)| it.value).collect()
    };
    let mut pending = [committed(&|_, join| join.is_none()), program.conditions()].concat();
    let (mut seen, mut read) = (HashSet::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(program.graph.operands(id));
            // A state needs every commit that may have given it its value.
            if let Node { op: Op::State(storage), region, .. } = program.graph[id] {
                read.insert((storage, region));
                pending.extend(committed(&|own, join| own == storage && join == Some(region)));
            }
        }
    }
    for region in &mut program.regions {
        region.commits.retain(|commit| commit.join.is_none_or(|join| read.contains(&(commit.storage, join))));
    }
}
