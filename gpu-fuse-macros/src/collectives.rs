//! The table of collectives: the operations whose elements threads must compute together.
//!
//! All have one form in a plan: a sweep over the results, and within it a sweep over the values that they come from.
//!
//! ```text
//! sweep i { sweep j, r = Sort { lend w;   feed r with x[j] * 2 }   y[i] = r + 1 }
//! ```
//! Neither sweep is a plain loop. Each back end prints both as closures, and passes them to the runtime's function of
//! the row's name. That function asks for values and hands out results in any order that suits it, and waits for other
//! threads where it must. It also gets the arrays that are *lent* to it, which it indexes as it likes, and some scalars,
//! its *measures*.

use crate::contract::Collective;

pub struct CollectiveRow {
    /// That of its function in the runtime and in the CUDA header.
    pub name: &'static str,
    /// What `explain` calls its results.
    pub noun: &'static str,
    /// It is lent memory for its own use, which the runtime sizes.
    pub has_workspace: bool,
    /// It may have all of a GPU's threads wait for each other.
    pub waits: bool,
}

impl Collective {
    pub fn row(self) -> CollectiveRow {
        let (name, noun, has_workspace, waits) = match self {
            Collective::Segments => ("sum_segments", "segment sums", false, true),
            Collective::VectorScan => ("scan_vector", "a scan", false, true),
            Collective::Scan => ("scan_axis", "a scan", true, true),
            Collective::Sort => ("sort", "a sort", true, true),
            Collective::ArgSort => ("argsort", "a sort", true, true),
            Collective::TopK => ("top_k", "the places of the greatest", true, true),
            Collective::Search => ("search", "a search", false, false),
            Collective::Reshape => ("reshape", "a reshaped array", false, false),
            Collective::Product => ("multiply", "a matrix product", true, true),
            Collective::Scatter => ("scatter", "a scatter", true, true),
            Collective::ScatterRows => ("scatter_rows", "a scatter of rows", true, true),
        };
        CollectiveRow { name, noun, has_workspace, waits }
    }
}
