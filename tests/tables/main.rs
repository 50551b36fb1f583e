//! Checks the agent's tables of hooks against the APIs' own headers: how many arguments each function has, what lies
//! at each place that a row names, and that no function is missing which makes or ends an object.

mod cuda;
#[path = "../e2e/lacking.rs"]
#[allow(dead_code, reason = "all that these tests need can be installed")]
mod lacking;
mod layers;
mod neutral;
mod opencl;
mod opengl;
mod vulkan;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

/// One row of a `table.rs`.
struct Row {
    name: String,
    arity: usize,
    handler: String,
    /// What the handler is given, with the table's constants written out.
    given: String,
}

/// A function as a header declares it. A parameter is its type, then its name, with spaces around each `*`.
#[derive(Clone, Debug)]
struct Prototype {
    result: String,
    parameters: Vec<String>,
}

fn rows(api: &str) -> Vec<Row> {
    let table = source_of(&format!("agent/src/apis/{api}/table.rs"));
    let constants: Vec<_> = (table.lines().rev())
        .filter_map(|line| line.strip_prefix("const ")?.split_once(':'))
        .map(|(name, rest)| (name, rest.split_once(" = ").unwrap().1))
        .collect();
    let written_out = |given: &str, (name, value): &(&str, &str)| {
        let words = given.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
        let is_it = |word: &str| word.trim_end_matches(|c: char| !c.is_alphanumeric()) == *name;
        words.map(|word| if is_it(word) { word.replace(name, value) } else { word.into() }).collect::<String>()
    };
    let row = |line: &str| {
        let (left, right) = line.trim().split_once(" => ")?;
        let ((name, arity), (handler, given)) = (left.split_once(' ').unwrap(), right.split_once('(').unwrap());
        let given = constants.iter().fold(given.to_owned(), |given, constant| written_out(&given, constant));
        Some(Row { name: name.into(), arity: arity.parse().unwrap(), handler: handler.into(), given })
    };
    let rows: Vec<Row> = table.lines().filter_map(row).collect();
    assert!(rows.len() > 100);
    rows
}

impl Row {
    /// The number after the first `before`.
    fn number_after(&self, before: &str) -> Option<usize> {
        self.given.split_once(before)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    /// Each `(place, Resource)` that it names.
    fn uses(&self) -> Vec<(usize, &str)> {
        let pairs = self.given.split('(').filter_map(|rest| rest.split_once(')')?.0.split_once(", "));
        pairs
            .filter(|(_, kind)| kind.starts_with('C'))
            .filter_map(|(at, kind)| Some((at.parse().ok()?, kind)))
            .collect()
    }

    /// The resource that it names first of all.
    fn resource(&self) -> &str {
        self.given.split([',', ')']).next().unwrap()
    }
}

/// The folder with an API's headers.
fn headers(api: &str) -> Option<String> {
    let found = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/find-headers")).arg(api).output().unwrap();
    let folder = String::from_utf8(found.stdout).unwrap().trim().to_owned();
    if folder.is_empty() {
        lacking::not_installed(&format!("the headers of {api}"));
    }
    Some(folder).filter(|folder| !folder.is_empty())
}

fn source_of(file: &str) -> String {
    std::fs::read_to_string(format!("{}/crates/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The functions whose names start with `prefix`, after the C preprocessor has read `source`.
fn prototypes(folder: &str, source: &str, prefix: &str) -> BTreeMap<String, Prototype> {
    // Nothing is compiled, so the headers of the APIs that these share objects with can be empty.
    let others = tempfile::TempDir::new().unwrap();
    for name in "d3d10.h d3d11.h va/va.h GL/gl.h EGL/egl.h EGL/eglext.h vdpau/vdpau.h".split(' ') {
        let path = others.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    let mut cc = Command::new("cc");
    cc.args(["-I", folder, "-I"]).arg(others.path());
    let mut cc = cc.args(["-E", "-P", "-w", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(cc.stdin.take().unwrap(), "#define __attribute__(x)\n{source}").unwrap();
    let output = cc.wait_with_output().unwrap();
    assert!(output.status.success(), "the headers could not be read");
    let text = String::from_utf8_lossy(&output.stdout).replace('*', " * ");
    let text = text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join(" ");
    let prototype = |declaration: &str| {
        let declaration = declaration.split_whitespace().filter(|word| !["extern", "const"].contains(word));
        let declaration = declaration.collect::<Vec<_>>().join(" ").replace("(const ", "(");
        let (left, right) = declaration.strip_suffix(')')?.split_once('(')?;
        let (result, name) = left.trim().rsplit_once(' ')?;
        let mut depth = 0;
        let parameters = right.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let parameters = parameters.map(|one| one.trim().to_owned()).filter(|one| one != "void").collect();
        (name.starts_with(prefix) && !["typedef", "inline", "return"].iter().any(|word| result.contains(word)))
            .then(|| (name.to_owned(), Prototype { result: result.into(), parameters }))
    };
    text.split(';').filter_map(prototype).collect()
}

impl Prototype {
    /// Whether the parameter at a place has one of these types, which `|` separates.
    fn has(&self, place: usize, types: &str) -> bool {
        let found = self.parameters.get(place).map(|parameter| match parameter.strip_suffix("[]") {
            Some(array) => format!("{} *", array.rsplit_once(' ').unwrap().0),
            // It may have no name.
            None => parameter.rsplit_once(' ').map_or(&**parameter, |(c_type, _)| c_type).to_owned(),
        });
        types.split('|').any(|wanted| Some(wanted) == found.as_deref())
    }

    /// Whether the name of the parameter at a place has this in it, in either case.
    fn names(&self, place: usize, part: &str) -> bool {
        self.parameters.get(place).is_some_and(|one| one.rsplit(' ').next().unwrap().to_lowercase().contains(part))
    }

    /// The agent passes on only the registers for integers and pointers.
    fn takes_a_float(&self) -> bool {
        (0..self.parameters.len()).any(|place| self.has(place, "float|double|cl_float|cl_double"))
    }
}
