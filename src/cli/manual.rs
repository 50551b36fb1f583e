//! The man pages and the shells' completions, made from the definitions of the arguments.

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::{Shell, generate};
use std::fs;
use std::path::Path;

/// Where each shell looks, under a `share` folder.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/leakline"),
    (Shell::Zsh, "zsh/site-functions/_leakline"),
    (Shell::Fish, "fish/vendor_completions.d/leakline.fish"),
];

/// The command without its hidden parts, which the completions would offer.
fn public() -> Command {
    let whole = super::Cli::command();
    let shown = whole.get_subcommands().filter(|one| !one.is_hide_set()).cloned();
    let about = whole.get_about().cloned().unwrap_or_default();
    Command::new("leakline")
        .version(env!("CARGO_PKG_VERSION"))
        .about(about)
        .subcommand_required(true)
        .subcommands(shown)
}

/// Fills a `share` folder.
pub fn write(share: &Path) -> Result<i32> {
    let fill = || {
        for (shell, file) in COMPLETIONS {
            let (path, mut text) = (share.join(file), Vec::new());
            generate(shell, &mut public(), "leakline", &mut text);
            fs::create_dir_all(path.parent().unwrap_or(share))?;
            fs::write(path, text)?;
        }
        fs::create_dir_all(share.join("man/man1"))?;
        clap_mangen::generate_to(public(), share.join("man/man1"))
    };
    fill().with_context(|| format!("can't write the manual under {}", share.display()))?;
    Ok(0)
}
