//! A program's text, and the two sources that are made of it.

use std::fmt;

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    /// The items. Each statement starts a line, and a line ends where a block of statements opens.
    pub lines: Vec<String>,
    /// The call of the kernel.
    call: String,
}

/// Arguments that the kernel can change. They are logged after the call.
const CHANGEABLE: &str = "let (mut state, cell, shared) = (State(5.0), Cell::new(6.0f32), RefCell::new(7.0f32));";

impl Program {
    pub fn new(seed: u64, items: &str, call: &str) -> Program {
        Program { seed, lines: items.lines().map(String::from).collect(), call: call.into() }
    }

    pub fn fused(&self) -> String {
        let array = "Vector::from_slice(&call.device, &[3.0f32])?";
        self.source(&self.items(), array, &format!("{}?.get(0)?", self.call))
    }

    /// An array of one element behaves as that element does.
    pub fn plain(&self) -> String {
        let stand_ins = "type Vector<T> = T;\ntrait Float {}\nimpl Float for f32 {}\nimpl Float for f64 {}\n";
        self.source(&(self.items().replace("#[fuse]", "") + stand_ins), "3.0f32", &self.call)
    }

    fn source(&self, items: &str, array: &str, result: &str) -> String {
        format!(
            "use crate::host::*;
{items}
pub fn run(call: &mut crate::worker::Call) -> gpu_fuse::Result<()> {{
    let array = {array};
    {CHANGEABLE}
    let result = {result};
    log(format!(\"result {{result}}, {{}}, {{}}, {{}}\", state.0, cell.get(), shared.borrow()));
    call.reply_text(&take_log());
    Ok(())
}}
"
        )
    }

    fn items(&self) -> String {
        let mut depth = 0;
        let indented = |line: &String| {
            depth -= usize::from(line.starts_with('}'));
            let text = format!("{}{line}\n", "    ".repeat(depth));
            depth += usize::from(line.ends_with('{'));
            text
        };
        self.lines.iter().map(indented).collect()
    }

    /// The program without the statement or the item that starts at `first`, if one does.
    pub fn without(&self, first: usize) -> Option<Program> {
        let mut depth = 0;
        let closes = |line: &String| {
            depth += i32::from(line.ends_with('{')) - i32::from(line.starts_with('}'));
            depth == 0
        };
        let rest = Some(&self.lines[first..]).filter(|rest| !rest[0].starts_with('}'))?;
        let last = first + rest.iter().position(closes)?;
        let mut smaller = self.clone();
        smaller.lines.drain(first..=last);
        self.lines[last].ends_with([';', '}']).then_some(smaller)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}// `array` holds 3.0, and the rest is in tests/differential/host.rs.", self.items())?;
        writeln!(f, "{CHANGEABLE}\n{}", self.call)
    }
}
