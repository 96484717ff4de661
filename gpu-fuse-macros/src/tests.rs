//! Each stage, on what the stages before it make of a small function.

use crate::graph::Op;
use crate::ops::Reducer;
use crate::plan::{self, Holding, Stmt};
use crate::program::Program;
use crate::signature::Signature;
use crate::{emit, simplify, trace};

/// Traces a body that has these parameters, and returns `returns`.
fn traced(returns: &str, body: &str) -> syn::Result<Program> {
    let params = "a: &Vector<f32>, b: &Vector<f32>, m: &Matrix<f32>, y: &mut Vector<f32>, n: usize";
    let function: syn::ItemFn = syn::parse_str(&format!("fn f({params}) -> {returns} {{ {body} }}"))?;
    Ok(trace::trace(&function, &Signature::parse(&function.sig)?, &[])?.0)
}

fn simplified(returns: &str, body: &str) -> Program {
    simplify::simplify(traced(returns, body).unwrap())
}

#[track_caller]
fn assert_plan(returns: &str, body: &str, lines: &[&str]) {
    assert_eq!(plan::describe(&plan::plan(&simplified(returns, body))), lines.join("\n"));
}

/// The reductions that the results depend on, each with how many loops it is in.
fn reductions(program: &Program) -> Vec<(Reducer, usize)> {
    let roots = program.regions.iter().flat_map(|region| &region.commits).map(|commit| commit.value);
    let nodes = program.graph.reachable(roots, |_| true).into_iter().map(|id| &program.graph[id]);
    nodes
        .filter_map(|node| {
            if let Op::Reduce(reducer, _) = node.op {
                Some((reducer, program.regions[node.region].loops))
            } else {
                None
            }
        })
        .collect()
}

#[test]
fn tracing_leaves_shapes_to_the_host_and_refuses_types_itself() {
    let program = traced("Vector<f32>", "a[1..] + b").unwrap();
    let messages: Vec<_> = program.checks.iter().map(|check| &*check.message).collect();
    assert_eq!(
        messages,
        ["the slice bound {} is out of range for extent {}", "the operands of `+`: extents {} and {} differ"]
    );
    let error = traced("Vector<f32>", "a * n").err().unwrap().to_string();
    assert_eq!(error, "`*` cannot mix `f32` and `usize`; cast the second with `as f32`");
}

#[test]
fn simplifying_shares_values_and_lifts_them_out_of_loops() {
    let program = simplified("()", "for _ in 0..n { *y = dot(y, y) * a / dot(y, y) + prod(b); }");
    assert_eq!(reductions(&program), [(Reducer::Sum, 1), (Reducer::Prod, 0)]);
    assert_eq!(program.checks.len(), 1);
}

#[test]
fn simplifying_frees_softmax_from_its_maximum() {
    let program = simplified("Vector<f32>", "let e = exp(2.0 * a - max(2.0 * a)); e / sum(e)");
    assert_eq!(reductions(&program), [(Reducer::Max, 0), (Reducer::SumExp, 0)]);
}

#[test]
fn simplifying_drops_what_a_loop_never_reads() {
    let program = simplified("()", "let mut z = a; for _ in 0..n { z = y * norm(a); *y += 1.0; }");
    assert_eq!(reductions(&program), []);
}

#[test]
fn independent_reductions_share_a_sweep() {
    let lines = ["sweep: read a; reduce sum, deviation", "combine: sum, deviation", "sweep: read a; write a result"];
    assert_plan("Vector<f32>", "(a - mean(a)) / std(a)", &lines);
}

#[test]
fn a_row_reduction_nests_and_a_column_one_is_stored() {
    let lines = [
        "for each row: write scratch",
        "  pass: read m; reduce prod",
        "barrier",
        "for each row",
        "  pass: read m; reduce sum",
        "  pass: read m, scratch; write a result",
    ];
    assert_plan("Matrix<f32>", "m - m.sum_keepdim(1) - m.prod_keepdim(0)", &lines);
}

#[test]
fn only_a_store_that_overlaps_what_others_read_is_staged() {
    assert_plan("()", "y[1..] += a", &["sweep: read y, a; write y"]);
    assert_plan("()", "y[1..] = y[..-1]", &["sweep: read y; write scratch", "barrier", "sweep: read scratch; write y"]);
}

#[test]
fn a_product_that_two_levels_use_is_computed_once() {
    let lines = [
        "for each row: reduce norm; write scratch",
        "  pass: read m, a; reduce sum",
        "combine: norm",
        "sweep: read scratch; write a result",
    ];
    assert_plan("Vector<f32>", "let z = dot(m, a); z / norm(z)", &lines);
}

#[test]
fn deep_stencils_and_long_chains_of_reductions_are_spilled_rather_than_inlined() {
    for (step, most) in [("s[..-2] + s[1..-1] + s[2..]", 1000), ("s - mean(s)", 500)] {
        let body = format!("let s = a; {} s", format!("let s = {step};").repeat(30));
        let (plan, mut statements) = (plan::plan(&simplified("Vector<f32>", &body)), 0);
        Stmt::walk(&plan.body, None, &mut |_, _| statements += 1);
        assert!(statements < most, "{step}: {statements}");
    }
}

#[test]
fn a_loop_keeps_its_own_state_to_itself() {
    let plan = plan::plan(&simplified("Vector<f32>", "let mut z = a; for _ in 0..n { z = z + a - mean(z); } z"));
    let holdings: Vec<_> = plan::layout(&plan).sites.iter().map(|site| site.holding).collect();
    assert_eq!(holdings, [Some(Holding::Copy), Some(Holding::Only), None]);
}

#[test]
fn emitting_gives_valid_rust_with_one_kernel_in_it() {
    let program = simplified("Vector<f32>", "dot(a, b) * m.sum_axis(0) + n as f32");
    let kernel = emit::kernel(&program, &plan::plan(&program));
    assert_eq!(syn::parse_file(&kernel.items).unwrap().items.len(), 2);
    assert_eq!(kernel.items.matches("__global__").count(), 1);
}
