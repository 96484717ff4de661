//! Makes a failing program smaller, one edit at a time.

use crate::ast::{Expr, Extent, Function, Gradient, Head, HelperCall, Param, Pick, Program, Role, Stmt, Type};
use crate::mutate::tokens;

/// `first_failing` gives the position of the first candidate that still fails in the same way.
pub fn shrink(mut program: Program, mut first_failing: impl FnMut(&[Program]) -> Option<usize>) {
    let (mut next, mut improved) = (0, false);
    loop {
        let candidates: Vec<Program> = (next..next + 4).map_while(|edit| edited(&program, edit)).collect();
        if candidates.is_empty() {
            if !improved {
                return;
            }
            (next, improved) = (0, false);
        } else if let Some(k) = first_failing(&candidates) {
            (program, next, improved) = (candidates[k].clone(), next + k, true);
        } else {
            next += candidates.len();
        }
    }
}

/// The program after the `edit`th of its possible edits, the largest of which come first.
fn edited(program: &Program, edit: usize) -> Option<Program> {
    let mut program = program.clone();
    let mut editor = Editor { skip: Some(edit), params: Some(std::mem::take(&mut program.kernel.params)) };
    editor.runs(&mut program.decoys);
    if program.is_module && program.helpers.is_empty() && program.kernel.style == Default::default() && editor.is_due()
    {
        program.is_module = false;
    }
    if (program.imports || program.kernel.style != Default::default()) && editor.is_due() {
        (program.imports, program.kernel.style) = Default::default();
    }
    program.kernel.outputs.retain(|_| !editor.is_due());
    editor.function(&mut program.kernel);
    let mut params = editor.params.take().unwrap();
    program.helpers.iter_mut().for_each(|helper| editor.function(helper));
    let mut text = program.kernel.text(false);
    params.retain(|param| tokens(&text).contains(&param.name.as_str()));
    program.kernel.params = params;
    for k in (0..program.helpers.len()).rev() {
        if tokens(&text).contains(&program.helpers[k].name.as_str()) {
            text += &program.helpers[k].text(false);
        } else {
            program.helpers.remove(k);
        }
    }
    editor.skip.is_none().then_some(program)
}

struct Editor {
    /// How many chances to pass over; `None` once the edit is made.
    skip: Option<usize>,
    /// The kernel's parameters. `None` in a helper, which cannot gain one unless its calls change too.
    params: Option<Vec<Param>>,
}

impl Editor {
    fn is_due(&mut self) -> bool {
        let due = self.skip == Some(0);
        self.skip = self.skip.and_then(|skip| skip.checked_sub(1));
        due
    }

    /// Drops a run of items, long runs first.
    fn runs<T>(&mut self, items: &mut Vec<T>) {
        for len in [64, 16, 4, 1] {
            if let Some(start) = (0..items.len()).step_by(len).find(|_| self.is_due()) {
                items.drain(start..items.len().min(start + len));
            }
        }
    }

    fn function(&mut self, function: &mut Function) {
        self.statements(&mut function.body);
        self.expressions(&mut function.body);
        function.outputs.iter_mut().for_each(|output| self.expr(&mut output.value));
    }

    /// Drops a statement, or leaves only a block of it.
    fn statements(&mut self, statements: &mut Vec<Stmt>) {
        for k in (0..statements.len()).rev() {
            let mut replacements =
                [vec![]].into_iter().chain(blocks(&mut statements[k]).into_iter().map(|x| x.clone()));
            if let Some(replacement) = replacements.find(|block| !block.iter().any(jumps) && self.is_due()) {
                statements.splice(k..=k, replacement);
                return;
            }
            blocks(&mut statements[k]).into_iter().filter(|x| !x.is_empty()).for_each(|block| self.statements(block));
        }
    }

    fn expressions(&mut self, statements: &mut [Stmt]) {
        for statement in statements {
            match statement {
                Stmt::Let { bindings, .. } => bindings.iter_mut().for_each(|(_, value)| self.expr(value)),
                Stmt::Update { call, .. } => call.args.iter_mut().for_each(|arg| self.expr(arg)),
                Stmt::Closure { body: x, .. }
                | Stmt::Gradient(Gradient { result: x, .. })
                | Stmt::Assign { value: x, .. }
                | Stmt::If { condition: x, .. }
                | Stmt::Loop { head: Head::While(x), .. } => self.expr(x),
                _ => {}
            }
            blocks(statement).into_iter().for_each(|block| self.expressions(block));
        }
    }

    /// Puts a new parameter, or a part of the same type, in the expression's place.
    fn expr(&mut self, expr: &mut Expr) {
        if let Expr::Typed(of, inner) = expr
            && !matches!(**inner, Expr::Name(_))
        {
            if self.params.is_some() && !of.shape.contains(&Extent::Unit) && !of.moves() && self.is_due() {
                let params = self.params.as_mut().unwrap();
                let unused = |name: &String| params.iter().all(|param| param.name != *name);
                let name = (0..).map(|k| format!("q{k}")).find(unused).unwrap();
                params.push(Param { name: name.clone(), of: of.clone(), role: Role::Input });
                **inner = Expr::Name(name);
            } else if let Some(part) = alike(inner, of).into_iter().find(|_| self.is_due()) {
                *expr = part;
            }
        }
        children(expr).into_iter().for_each(|child| self.expr(child));
    }
}

fn jumps(statement: &Stmt) -> bool {
    matches!(statement, Stmt::Jump(_))
}

fn blocks(statement: &mut Stmt) -> Vec<&mut Vec<Stmt>> {
    match statement {
        Stmt::If { then, otherwise, .. } => [then, otherwise].into_iter().filter(|block| !block.is_empty()).collect(),
        Stmt::Loop { body, .. } | Stmt::Gradient(Gradient { body, .. }) => vec![body],
        _ => vec![],
    }
}

fn children(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Call(_, args) | Expr::Method(_, args) | Expr::List(args) | Expr::Helper(HelperCall { args, .. }) => {
            args.iter_mut().collect()
        }
        Expr::Cast(x, _) | Expr::Typed(_, x) => vec![x],
        Expr::If(parts) => parts.iter_mut().collect(),
        Expr::Index(x, picks) => {
            let positions = picks.iter_mut().filter_map(|pick| if let Pick::At(at) = pick { Some(at) } else { None });
            positions.chain([&mut **x]).collect()
        }
        Expr::Literal(..) | Expr::Bare(..) | Expr::Name(_) | Expr::Host(_) | Expr::Alike(_) => vec![],
    }
}

/// The outermost parts that have the type `wanted`.
fn alike(expr: &mut Expr, wanted: &Type) -> Vec<Expr> {
    match expr {
        Expr::Typed(of, _) if of == wanted => vec![expr.clone()],
        _ => children(expr).into_iter().flat_map(|child| alike(child, wanted)).collect(),
    }
}

/// An edit that changes nothing still fails, so the shrinker would take it again and again.
#[test]
fn shrinking_ends_even_if_every_candidate_fails() {
    for seed in 0..20 {
        let mut rounds = 0;
        shrink(crate::generate::generate(seed, true), |_| {
            rounds += 1;
            assert!(rounds < 1000, "seed {seed} is still shrinking");
            Some(0)
        });
    }
}
