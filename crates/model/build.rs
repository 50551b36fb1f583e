//! Makes the enums `Api` and `Resource`, and a table of facts for each, from `host.toml` and the files in `apis/`.

use serde::Deserialize;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    title: String,
    numbers_devices: bool,
    ignores_budget: bool,
    errors: Vec<MemoryError>,
    kinds: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MemoryError {
    code: i32,
    name: String,
    #[serde(default)]
    on_host: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    name: String,
    role: String,
    about: String,
    #[serde(default)]
    traits: Vec<String>,
    #[serde(default)]
    part_of: Vec<String>,
    remark: Option<String>,
}

/// `cl_mem` becomes `ClMem`.
fn variant(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// The source of a slice with these variants of an enum.
fn variants(of: &str, names: &[String]) -> String {
    let paths: Vec<String> = names.iter().map(|name| format!("{of}::{}", variant(name))).collect();
    format!("&[{}]", paths.join(", "))
}

fn read(path: &Path) -> Result<File, Box<dyn Error>> {
    Ok(toml::from_str(&fs::read_to_string(path)?).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// Adds a row for each kind to the input of the macro `resources`. `api` is the source of an `Option<Api>`.
fn write_kinds(out: &mut String, api: &str, kinds: &[Kind]) -> std::fmt::Result {
    for Kind { name, role, about, traits, part_of, remark } in kinds {
        let (own, role, traits) = (variant(name), variant(role), variants("Trait", traits));
        let part = match remark {
            Some(remark) => format!("Some(Part {{ of: {}, remark: {remark:?} }})", variants("Resource", part_of)),
            None => "None".into(),
        };
        writeln!(out, "{own} {name:?} {about:?} {api}, Role::{role}, {traits}, {part};")?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir("apis")? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();

    let (mut apis, mut resources) = (String::new(), String::new());
    write_kinds(&mut resources, "None", &read("host.toml".as_ref())?.kinds)?;
    for path in &paths {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let File { title, numbers_devices, ignores_budget, errors, kinds } = read(path)?;
        let mut listed = String::new();
        for MemoryError { code, name, on_host } in errors {
            write!(listed, "MemoryError {{ code: {code}, name: {name:?}, on_host: {on_host} }},")?;
        }
        writeln!(apis, "{} {name:?} {title:?} {numbers_devices} {ignores_budget}, &[{listed}];", variant(&name))?;
        write_kinds(&mut resources, &format!("Some(Api::{})", variant(&name)), &kinds)?;
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("apis.rs"), format!("apis! {{\n{apis}}}\n"))?;
    fs::write(out.join("resources.rs"), format!("resources! {{\n{resources}}}\n"))?;
    println!("cargo::rerun-if-changed=apis\ncargo::rerun-if-changed=host.toml");
    Ok(())
}
