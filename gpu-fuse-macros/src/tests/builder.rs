//! Programs that are made with no syntax.

use super::compile;
use crate::array_ir::{Axes, Builder, Jump};
use crate::loop_ir::describe;
use crate::ops::{Prim, Reducer};
use crate::types::Ty;
use expect_test::expect;

#[test]
fn operands_are_broadcast_and_their_extents_checked() {
    let mut ir = Builder::new("centre", false);
    let (m, v) = (ir.param("m", Ty::F32, 2, false).1, ir.param("v", Ty::F32, 1, false).1);
    let difference = ir.apply(Prim::Sub, &[m, v]);
    let sums = ir.reduce(Reducer::Sum, difference, Axes::only(1));
    ir.return_array(sums);
    let program = ir.finish();
    expect![[r#"
        s0: f32[m.0, m.1] = &m
        s1: f32[v.0] = &v
        s2: f32[m.0] = returned array
        %10: bool = ne(m.1, v.0)
        refuse if %10: ShapeMismatch
        assume m.1 == v.0
        r0:
        %7: f32[m.0, m.1] = state s0
        %9: f32[v.0] = state s1
        %11: f32[m.0, m.1] = view %9[i1]
        %12: f32[m.0, m.1] = sub(%7, %11)
        %13: f32[m.0] = reduce Sum %12 over [1]
        commit s2 = %13
    "#]]
    .assert_eq(&program.to_string());
    assert_eq!(describe(&compile(program).0.plan), "for each row: write a result\n  pass: read m, v; reduce sum");
}

#[test]
fn a_loop_carries_its_variables_through_storages() {
    let mut ir = Builder::new("square_until_large", false);
    let x = ir.param("x", Ty::F64, 1, false).1;
    let variable = ir.variable(x, None);
    let open = ir.begin_loop(&[(variable, x)]);
    let before = ir.resume(open.head, &[variable])[0];
    let (total, limit) = (ir.matmul(before, before, "dot"), ir.integer(100, Ty::F64));
    let is_large = ir.apply(Prim::Gt, &[total, limit]);
    let side = ir.begin_side();
    ir.jump(&open, Jump::Break(open.label), &[(variable, before)]);
    let side = ir.end_side(side);
    ir.exit_if(is_large, side);
    let after = ir.apply(Prim::Mul, &[before, before]);
    ir.jump(&open, Jump::Continue(open.label), &[(variable, after)]);
    let exit = ir.end_loop(open);
    let last = ir.resume(exit, &[variable])[0];
    ir.return_array(last);
    expect![[r#"
        stored: a variable
        sweep: read x; write scratch
        loop
          sweep: read scratch; reduce sum
          combine: sum
          sweep: read scratch; write scratch
        sweep: read scratch; write a result"#]]
    .assert_eq(&describe(&compile(ir.finish()).0.plan));
}

#[test]
fn a_division_of_integers_on_the_device_can_fault() {
    for (ty, can_fault) in [(Ty::I32, true), (Ty::F32, false)] {
        let mut ir = Builder::new("ratio", false);
        let (a, b) = (ir.param("a", ty, 1, false).1, ir.param("b", ty, 1, false).1);
        let ratio = ir.apply(Prim::Div, &[a, b]);
        ir.return_array(ratio);
        assert_eq!(compile(ir.finish()).0.plan.interface.can_fault, can_fault);
    }
}
