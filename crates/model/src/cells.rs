//! The names of a notebook's cells, which stand in a recording where the names of files do.

use crate::file_name;

/// What stands for the file of a notebook's variables, which belong to no one cell.
pub const NOTEBOOK: &str = "the notebook";

/// What stands for the file of the cell with this number.
pub fn file_of(number: u32) -> String {
    format!("cell {number}")
}

/// Whether [`file_of`] gave this name.
pub fn is_numbered(file: &str) -> bool {
    file.strip_prefix("cell ").is_some_and(|number| number.parse::<u32>().is_ok())
}

/// What to call the cell that a file of code is, if it is one. A kernel that was watched from outside has not told the
/// numbers of its cells. IPython has them in its names for their code, but Jupyter's kernel has only a hash there.
pub fn title(file: &str) -> Option<String> {
    if is_numbered(file) {
        return Some(file.into());
    }
    let is_kernels = file.contains("/ipykernel_") && file_name(file).starts_with(|c: char| c.is_ascii_digit());
    let number = file.strip_prefix("<ipython-input-").and_then(|rest| rest.split('-').next()?.parse().ok());
    number.map(file_of).or_else(|| is_kernels.then(|| "a notebook's cell".into()))
}

/// `cell 3, line 2`, if the file is a cell.
pub fn place(file: &str, line: Option<u32>) -> Option<String> {
    let title = title(file)?;
    Some(line.map(|line| format!("{title}, line {line}")).unwrap_or(title))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cells_are_named_as_cells() {
        let at = |file: &str| place(file, Some(2));
        assert_eq!(at(&file_of(3)).unwrap(), "cell 3, line 2");
        assert_eq!(at("<ipython-input-3-0a1b2c>").unwrap(), "cell 3, line 2");
        assert_eq!(at("/tmp/ipykernel_41/1234.py").unwrap(), "a notebook's cell, line 2");
        assert_eq!(["cell 3.py", "/lib/ipykernel_launcher.py", "train.py"].map(at), [None, None, None]);
    }
}
