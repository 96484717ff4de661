//! Each test breaks one rule in a sound function, and expects the verifier to name it.

use super::{compile, trace};
use crate::array_ir::{Builder, Jump, Program, RegionId, Step};
use crate::loop_ir::{Plan, Stmt, Tasks, Work};
use crate::ops::Prim;
use crate::types::Ty;
use crate::verdict::Verdict;
use crate::{passes, schedule};

fn program() -> Program {
    let mut program = trace("fn f(x: &Vector<f32>) -> Vector<f32> { x / sum(x) }").unwrap().0;
    passes::simplify(&mut program, true);
    program
}

fn tasks() -> Tasks {
    let mut tasks = schedule::lower(&program(), passes::Policy::Frugal);
    schedule::fuse(&mut tasks);
    tasks
}

/// A sweep that sums, a combine, and a sweep that stores.
fn plan() -> Plan {
    compile(program()).0.plan
}

#[track_caller]
fn assert_broken(verdict: Verdict, rule: &str) {
    let message = verdict.expect_err("a rule is broken");
    assert!(message.contains(rule), "{message}");
}

#[test]
fn the_function_that_the_others_break_is_sound() {
    assert_eq!([program().verify(), tasks().verify(), plan().verify()], [Ok(()), Ok(()), Ok(())]);
}

#[test]
fn operands_have_the_types_that_their_operation_takes() {
    for (prim, types) in [(Prim::Add, [Ty::F32, Ty::F64]), (Prim::Powf, [Ty::I32, Ty::I32])] {
        let mut ir = Builder::new("f", false);
        let operands = types.map(|ty| ir.param("x", ty, 1, false).1);
        ir.apply(prim, &operands);
        assert_broken(ir.finish().verify(), "does not take");
    }
}

#[test]
fn a_value_is_computed_on_every_path_to_its_use() {
    let mut ir = Builder::new("f", false);
    let (flag, x) = (ir.param("flag", Ty::Bool, 0, false).1, ir.param("x", Ty::F32, 1, false).1);
    let (join, side) = (ir.new_join(), ir.begin_side());
    let negated = ir.apply(Prim::Neg, &[x]);
    let side = ir.end_side(side);
    ir.branch(flag, [side, Vec::new()]);
    ir.resume(join, &[]);
    ir.return_array(negated);
    assert_broken(ir.finish().verify(), "is not computed by then");
}

#[test]
fn extents_that_must_agree_have_been_checked() {
    let mut program = trace("fn f(a: &Vector<f32>, b: &Vector<f32>) -> Vector<f32> { a + b }").unwrap().0;
    program.equal.clear();
    assert_broken(program.verify(), "has the shape");
}

#[test]
fn an_input_is_never_written() {
    let mut program = program();
    program.regions[RegionId::ENTRY].commits[0].storage = 0.into();
    assert_broken(program.verify(), "cannot be committed here");
}

#[test]
fn a_jump_is_within_its_loop() {
    let (mut program, mut plan) = (program(), plan());
    program.body.push(Step::Jump(Jump::Break(0.into())));
    plan.body.push(Stmt::Jump(Jump::Continue(0.into())));
    assert_broken(program.verify(), "is outside its loop");
    assert_broken(plan.verify(), "is outside its loop");
}

#[test]
fn each_task_is_in_one_phase() {
    let mut tasks = tasks();
    tasks.regions[RegionId::ENTRY].phases.pop();
    assert_broken(tasks.verify(), "must be in one phase");
}

#[test]
fn a_task_opens_the_sweeps_that_it_needs() {
    let mut tasks = tasks();
    tasks.tasks.iter_mut().filter(|task| !matches!(task.work, Work::Total(_))).for_each(|task| task.nest.clear());
    assert_broken(tasks.verify(), "needs a sweep that it does not open");
}

#[test]
fn a_total_is_combined_before_it_is_used() {
    let mut plan = plan();
    plan.body.retain(|stmt| !matches!(stmt, Stmt::Combine(_)));
    assert_broken(plan.verify(), "is used, but not computed");
}

#[test]
fn a_barrier_is_outside_all_sweeps() {
    let mut plan = plan();
    let Stmt::Sweep(sweep) = &mut plan.body[0] else { panic!("it begins with a sweep") };
    sweep.body.push(Stmt::Barrier);
    assert_broken(plan.verify(), "a barrier is within a sweep");
}

#[test]
#[should_panic(expected = "after `trace`")]
fn the_pipeline_names_the_pass_that_broke_a_rule() {
    let mut program = program();
    program.body.push(Step::Jump(Jump::Break(0.into())));
    compile(program);
}
