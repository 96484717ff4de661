//! What the front end makes of a function, and what the passes then make of long ones.

use super::{compile, trace};
use crate::loop_ir::walk;
use crate::syntax::host::{FreeNames, Usage};

#[test]
fn shapes_are_left_to_the_host_and_types_are_refused_at_once() {
    let (program, _) = trace("fn f(a: &Vector<f32>, b: &Vector<f32>) -> Vector<f32> { a[1..] + b }").unwrap();
    let messages: Vec<_> = program.checks.iter().map(|check| &*check.message).collect();
    assert_eq!(
        messages,
        ["the slice bound {} is out of range for extent {}", "the operands of `+`: extents {} and {} differ"]
    );
    let error = trace("fn f(a: &Vector<f32>, n: usize) -> Vector<f32> { a * n }").err().unwrap().to_string();
    assert_eq!(error, "`*` cannot mix `f32` and `usize`; cast the second with `as f32`");
}

#[test]
fn a_host_number_is_read_again_only_after_it_may_have_changed() {
    let inputs = |body: &str| {
        trace(&format!("fn f(a: &Vector<f32>, mut k: f32) -> Vector<f32> {{ {body} }}")).unwrap().1.inputs.len()
    };
    assert_eq!(inputs("let old = k; log(k); a * k * old"), 1);
    assert_eq!(inputs("let old = k; k.add_assign(1.0); a * k * old"), 2);
}

#[test]
fn free_names_follow_the_scopes_of_rust() {
    let free = |source: &str| {
        let mut names = Vec::new();
        FreeNames::each(&syn::parse_str(source).unwrap(), |mention| {
            names.push((mention.name.to_string(), mention.usage))
        });
        names
            .into_iter()
            .filter(|(_, usage)| usage.may_be_variable() && *usage != Usage::Callee)
            .map(|(name, _)| name)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(free("t.iter().map(|k| k * m).sum::<f32>() * k"), "t m k");
    assert_eq!(free("f({ let a = a + b; a }, if let Some(c) = c { c } else { c })"), "a b c c");
    assert_eq!(free("f(match o { Some(v) if v > w => v, _ => v })"), "o w v");
    assert_eq!(free("f(P { x, y: p.y }, q::z, matches!(o, Some(n) if n > m))"), "x p o m");
    assert_eq!(free(r#"format!("{a:w$} {{b}} {c} {}", d, c = e)"#), "d e w a");
}

#[test]
fn deep_stencils_and_long_chains_of_reductions_stay_small() {
    for (step, most) in [("s[..-2] + s[1..-1] + s[2..]", 1000), ("s - mean(s)", 500)] {
        let source = format!("fn f(s: &Vector<f32>) -> Vector<f32> {{ {} s }}", format!("let s = {step};").repeat(30));
        let statements = walk(&compile(trace(&source).unwrap().0).0.plan.body).count();
        assert!(statements < most, "{step}: {statements}");
    }
}
