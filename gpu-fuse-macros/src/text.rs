//! Indented text, as the IRs' printers and the back ends write it.

/// Lines, each indented by the blocks that are open.
#[derive(Default)]
pub struct Text {
    text: String,
    depth: usize,
}

pub struct Mark(usize);

impl Text {
    pub fn line(&mut self, line: &str) {
        (0..self.depth).for_each(|_| self.text.push_str("  "));
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Writes a line, and indents those that follow.
    pub fn open(&mut self, line: &str) {
        self.line(line);
        self.depth += 1;
    }

    /// Ends the indentation of the last `open`, and writes a line.
    pub fn close(&mut self, line: &str) {
        self.depth -= 1;
        self.line(line);
    }

    /// Writes a line between two blocks, such as `} else {`.
    pub fn reopen(&mut self, line: &str) {
        self.close(line);
        self.depth += 1;
    }

    /// The place of the next line.
    pub fn mark(&self) -> Mark {
        Mark(self.text.len())
    }

    /// Writes a line at an earlier place in the block that is open. That moves the marks after it.
    pub fn insert(&mut self, Mark(place): Mark, line: &str) {
        if !line.is_empty() {
            self.text.insert_str(place, &format!("{}{line}\n", "  ".repeat(self.depth)));
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// Formats a line into a printer's field `out`. It may begin with `open`, `close` or `reopen`.
macro_rules! put {
    ($printer:expr, $method:ident $($line:tt)*) => {{
        let line = format!($($line)*);
        $printer.out.$method(&line)
    }};
    ($printer:expr, $($line:tt)*) => {
        put!($printer, line $($line)*)
    };
}
pub(crate) use put;

/// The items, with commas between them.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
