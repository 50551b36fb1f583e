//! What is said of everybody's part in the growth.

use super::{Table, list};
use crate::Report;
use crate::words::{self, bytes, printable};
use leakline_analysis::views::{OwnerGrowth, Standing};
use leakline_verdict::Role;

/// Growth by owner, a row for each.
pub fn table(owners: &[OwnerGrowth]) -> Table {
    let row = |row: &OwnerGrowth| {
        let role = match row.owner.role {
            Role::Program => "program",
            Role::Library => "library",
            Role::Driver => "driver",
        };
        let standing = match row.standing {
            Standing::Leaks => "leaks",
            Standing::Misuses => "misuse",
            Standing::Minor => "minor leak",
            Standing::Excused => "excused",
            Standing::Undecided => "undecided",
            Standing::LevelsOff => "levels off",
            Standing::Innocent => "no leak seen",
        };
        let leaked = [
            (row.device_rate > 0.0).then(|| format!("{} on the device", bytes(row.device_rate))),
            (row.host_rate > 0.0).then(|| format!("{} on the host", bytes(row.host_rate))),
            (row.object_rate > 0.0).then(|| match &words::number(row.object_rate)[..] {
                "1" => "1 object".into(),
                count => format!("{count} objects"),
            }),
        ];
        let leaked = Some(list(leaked.into_iter().flatten().collect())).filter(|text| !text.is_empty());
        let (made, held) = (words::count(row.made), bytes(row.held_bytes as f64));
        vec![printable(&row.owner.module), role.into(), standing.into(), leaked.unwrap_or("–".into()), made, held]
    };
    Table {
        headings: &["Owner", "Role", "Verdict", "Leaks each pass", "Allocations", "Holds"],
        rows: owners.iter().map(row).collect(),
    }
}

/// What the columns of [`table`] mean.
pub fn caption(report: Report) -> &'static str {
    match report.judgement.passes {
        _ if report.judgement.job.is_some() => {
            "Each leak counts as on its worst rank. Allocations and Holds are those of the ranks with the worst \
             findings."
        }
        Some(_) => "Allocations are those made during the loop, and Holds is what was live at its end.",
        None => "Allocations are those of the whole run, and Holds is what was live at its end.",
    }
}
