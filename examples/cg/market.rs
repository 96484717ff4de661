//! Reads real matrices in the Matrix Market format.

use crate::common::sparse::Entry;

/// The message names the line.
type Result<T> = std::result::Result<T, String>;

#[derive(Debug)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// Counted from 0, with both triangles of a symmetric matrix. A place may occur more than once.
    pub entries: Vec<Entry>,
}

pub fn parse(bytes: &[u8]) -> Result<Matrix> {
    // Only comments go beyond ASCII, so nothing is lost with a character that cannot be decoded.
    let text = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r'])).filter(|(_, text)| !text.trim().is_empty());
    let (number, text) = lines.next().ok_or("the file is empty")?;
    let Banner { dense, pattern, symmetric } = Line { number, text }.banner()?;
    let uncommented = lines.map(|(number, text)| Line { number, text: text.split('%').next().unwrap_or("").trim() });
    let mut lines = uncommented.filter(|line| !line.text.is_empty());

    let sizes = lines.next().ok_or(format!("line {number}: no line with the size follows the banner"))?;
    let fields = sizes.fields(if dense { "rows columns" } else { "rows columns entries" })?;
    let (rows, columns) =
        (sizes.whole(fields[0], "rows", 0, u32::MAX)?, sizes.whole(fields[1], "columns", 0, u32::MAX)?);
    if symmetric && rows != columns {
        return sizes.error(format!("a symmetric matrix is square, but this one is {rows} by {columns}"));
    }
    let count = match (dense, symmetric) {
        (true, true) => u64::from(rows) * (u64::from(rows) + 1) / 2,
        (true, false) => u64::from(rows) * u64::from(columns),
        (false, _) => sizes.whole(fields[2], "entries", 0, u32::MAX / 2)?.into(),
    };

    let mut dense_places = (0..columns).flat_map(|j| (if symmetric { j } else { 0 }..rows).map(move |i| (i, j)));
    let (mut entries, mut below) = (Vec::new(), None);
    for found in 0..count {
        let Some(line) = lines.next() else {
            return sizes.error(format!("this promises {count} entries, but the file ends after {found}"));
        };
        let (i, j, value) = match dense.then(|| dense_places.next()).flatten() {
            Some((i, j)) => (i, j, line.real(line.fields("value")?[0])?),
            None => line.entry(rows, columns, pattern)?,
        };
        entries.push((i, j, value));
        if symmetric && i != j {
            // Mirroring a file that has both triangles would silently double them.
            if *below.get_or_insert(i > j) != (i > j) {
                return line.error("there are entries on both sides of the diagonal; drop one side, or say `general`");
            }
            entries.push((j, i, value));
        }
    }
    match lines.next() {
        Some(line) => line.error(format!("there are more entries than the {count} promised on line {}", sizes.number)),
        None => Ok(Matrix { rows: rows as usize, columns: columns as usize, entries }),
    }
}

struct Banner {
    dense: bool,
    pattern: bool,
    symmetric: bool,
}

struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl Line<'_> {
    fn error<T>(&self, message: impl std::fmt::Display) -> Result<T> {
        Err(format!("line {}: {message}", self.number))
    }

    fn banner(&self) -> Result<Banner> {
        let text = self.text.to_lowercase();
        let ["%%matrixmarket", "matrix", format, field, symmetry] = text.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return self.error(
                "expected a banner such as `%%MatrixMarket matrix coordinate real symmetric`; if the file is packed \
                 (gzip, tar, zip), unpack it, and if it is UTF-16, save it as UTF-8",
            );
        };
        let fields: &[_] = if format == "array" { &["real", "integer"] } else { &["real", "integer", "pattern"] };
        for (word, known) in
            [(format, &["coordinate", "array"][..]), (field, fields), (symmetry, &["general", "symmetric"])]
        {
            if !known.contains(&word) {
                return self.error(format!("`{word}` is not supported; expected `{}`", known.join("` or `")));
            }
        }
        Ok(Banner { dense: format == "array", pattern: field == "pattern", symmetric: symmetry == "symmetric" })
    }

    /// As many fields as `form` has words.
    fn fields(&self, form: &str) -> Result<Vec<&str>> {
        let fields: Vec<_> = self.text.split_whitespace().collect();
        if fields.len() != form.split(' ').count() {
            return self.error(format!("expected `{form}`, found `{:.60}`", self.text));
        }
        Ok(fields)
    }

    fn entry(&self, rows: u32, columns: u32, pattern: bool) -> Result<Entry> {
        let fields = self.fields(if pattern { "row column" } else { "row column value" })?;
        let (i, j) = (self.whole(fields[0], "the row", 1, rows)?, self.whole(fields[1], "the column", 1, columns)?);
        Ok((i - 1, j - 1, fields.get(2).map_or(Ok(1.0), |field| self.real(field))?))
    }

    fn whole(&self, field: &str, what: &str, least: u32, most: u32) -> Result<u32> {
        match field.parse() {
            Ok(number) if (least..=most).contains(&number) => Ok(number),
            _ => self.error(format!("{what} must be a whole number from {least} to {most}, not `{field:.30}`")),
        }
    }

    fn real(&self, field: &str) -> Result<f64> {
        // Fortran writes the exponent of a double with a D.
        match field.replace(['D', 'd'], "e").parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(value),
            _ => self.error(format!("`{field:.30}` is not a finite number such as -1.5e3")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::sparse::Csr;

    fn dense(bytes: &[u8]) -> [f64; 4] {
        let matrix = parse(bytes).unwrap();
        assert_eq!((matrix.rows, matrix.columns), (2, 2));
        let matrix = Csr::new(2, matrix.entries);
        [0, 1, 2, 3].map(|k| matrix.get(k / 2, k % 2))
    }

    #[test]
    fn reads_every_layout() {
        for (rest, expected) in [
            ("coordinate real general\n2 2 2\n1 2 -.5\n2 2 1.5D+2", [0.0, -0.5, 0.0, 150.0]),
            ("coordinate real general\n2 2 3\n1 1 1\n2 1 7\n1 1 2", [3.0, 0.0, 7.0, 0.0]),
            ("coordinate integer symmetric\n2 2 2\n1 1 4\n2 1 -1", [4.0, -1.0, -1.0, 0.0]),
            ("coordinate integer symmetric\n2 2 2\n1 1 4\n1 2 -1", [4.0, -1.0, -1.0, 0.0]),
            ("coordinate pattern symmetric\n2 2 1\n2 1", [0.0, 1.0, 1.0, 0.0]),
            ("array real general\n2 2\n1\n2\n3\n4", [1.0, 3.0, 2.0, 4.0]),
            ("array real symmetric\n2 2\n1\n2\n3", [1.0, 2.0, 2.0, 3.0]),
        ] {
            assert_eq!(dense(format!("%%MatrixMarket matrix {rest}").as_bytes()), expected, "{rest}");
        }
    }

    #[test]
    fn reads_files_as_editors_save_them() {
        let text = "\u{feff}%%matrixmarket MATRIX Coordinate Real General \n% é\n\n 2\t2  1\n%\n2 1 +3 % why\n\n";
        for bytes in [
            text.into(),
            text.replace('\n', "\r\n").into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            text.chars().skip(1).map(|latin1| latin1 as u8).collect(),
        ] {
            assert_eq!(dense(&bytes), [0.0, 0.0, 3.0, 0.0]);
        }
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let message = parse(&Vec::from_iter(text.encode_utf16().flat_map(order))).unwrap_err();
            assert!(message.starts_with("line 1:") && message.contains("UTF-16"), "{message}");
        }
    }

    #[test]
    fn names_the_line_at_fault() {
        for (rest, expected) in [
            ("coordinate real", "line 1: expected a banner"),
            ("coordinate complex general", "line 1: `complex` is not supported"),
            ("array pattern general", "line 1: `pattern` is not supported"),
            ("coordinate real general\n% only this", "line 1: no line with the size"),
            ("coordinate real general\r\n\r\n2 2", "line 3: expected `rows columns entries`"),
            ("coordinate real symmetric\n2 3 0", "line 2: a symmetric matrix is square"),
            ("coordinate real general\n2 2 1\n0 1 1", "line 3: the row must be a whole number from 1 to 2"),
            ("coordinate real general\n2 2 1\n1 3 1", "line 3: the column must be"),
            ("coordinate real general\n2 2 1\n1 1", "line 3: expected `row column value`"),
            ("coordinate real general\n2 2 1\n1 1 1,5", "line 3: `1,5` is not a finite number"),
            ("coordinate real general\n2 2 1\n1 1 NaN", "line 3: `NaN` is not a finite number"),
            ("coordinate real general\n2 2 1\n1 1 1\n2 2 1", "line 4: there are more entries than the 1"),
            ("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1", "line 4: there are entries on both sides"),
            ("array real general\n100000 100000\n1", "line 2: this promises 10000000000 entries"),
        ] {
            let message = parse(format!("%%MatrixMarket matrix {rest}").as_bytes()).unwrap_err();
            assert!(message.starts_with(expected), "{message}");
        }
        assert_eq!(parse(b" \n").unwrap_err(), "the file is empty");
        assert!(parse(&[0x1f, 0x8b, 8]).unwrap_err().contains("gzip"));
    }
}
