//! Makes a failing program smaller, one edit at a time.

use crate::ast::{Expr, Extent, Head, Param, Pick, Program, Role, Stmt, Type};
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
    let mut editor = Editor { skip: Some(edit), params: std::mem::take(&mut program.params) };
    program.outputs.retain(|_| !editor.is_due());
    editor.statements(&mut program.body);
    editor.expressions(&mut program.body);
    program.outputs.iter_mut().for_each(|output| editor.expr(&mut output.value));
    let text = program.text();
    program.params = editor.params.into_iter().filter(|param| tokens(&text).contains(&param.name.as_str())).collect();
    editor.skip.is_none().then_some(program)
}

struct Editor {
    /// How many chances to pass over; `None` once the edit is made.
    skip: Option<usize>,
    params: Vec<Param>,
}

impl Editor {
    fn is_due(&mut self) -> bool {
        let due = self.skip == Some(0);
        self.skip = self.skip.and_then(|skip| skip.checked_sub(1));
        due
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
                Stmt::Closure { body: x, .. }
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
            if !of.shape.contains(&Extent::Unit) && self.is_due() {
                let unused = |name: &String| self.params.iter().all(|param| param.name != *name);
                let name = (0..).map(|k| format!("q{k}")).find(unused).unwrap();
                self.params.push(Param { name: name.clone(), of: of.clone(), role: Role::Input });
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
        Stmt::Loop { body, .. } => vec![body],
        _ => vec![],
    }
}

fn children(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Call(_, args) | Expr::Method(_, args) | Expr::List(args) => args.iter_mut().collect(),
        Expr::Cast(x, _) | Expr::Typed(_, x) => vec![x],
        Expr::If(parts) => parts.iter_mut().collect(),
        Expr::Index(x, picks) => {
            let positions = picks.iter_mut().filter_map(|pick| if let Pick::At(at) = pick { Some(at) } else { None });
            positions.chain([&mut **x]).collect()
        }
        Expr::Literal(..) | Expr::Bare(..) | Expr::Name(_) => vec![],
    }
}

/// The outermost parts that have the type `wanted`.
fn alike(expr: &mut Expr, wanted: &Type) -> Vec<Expr> {
    match expr {
        Expr::Typed(of, _) if of == wanted => vec![expr.clone()],
        _ => children(expr).into_iter().flat_map(|child| alike(child, wanted)).collect(),
    }
}
