//! Takes user names, paths and source text out of a judged recording, so that no format can show them.

use leakline_recording::{HeldBy, Recording, file_name};
use leakline_verdict::{Doubt, Judgement, Note};
use std::collections::BTreeSet;

/// What stands for a user's name, and for an argument that was left out.
const USER: &str = "USER";
const LEFT_OUT: &str = "...";
/// Accounts that are nobody's name, and whose names are common words in code.
const NOBODY: &[&str] = &["root", "user", "admin", "runner", "ubuntu", "build", "test", "app", "dev"];
/// Folders whose children are named after users.
const HOMES: &[&str] = &["home", "Users", "users"];

/// Takes user names, paths and source text out of a recording and its judgement. `file` is the recording's name.
pub fn redact(recording: &mut Recording, judgement: &mut Judgement, file: &mut String) {
    let redactor = Redactor::new(recording, file);
    let (path, text) = (|one: &mut String| *one = redactor.path(one), |one: &mut String| *one = redactor.text(one));
    let holder = |held_by: &mut HeldBy| {
        held_by.container.iter_mut().chain(&mut held_by.extensions).for_each(text);
        held_by.path.iter_mut().flat_map(|step| step.name.iter_mut().chain(&mut step.module)).for_each(text);
    };
    path(file);

    let run = &mut recording.run;
    run.excerpts.clear();
    if let Some((program, arguments)) = run.command.split_first_mut() {
        path(program);
        arguments.iter_mut().for_each(|word| *word = redactor.argument(word));
    }
    run.host = None;
    // A launcher may pass the name of one machine to all ranks.
    let hosts: BTreeSet<_> =
        judgement.job.iter_mut().flat_map(|job| &mut job.members).filter_map(|one| one.host.take()).collect();
    let is_host = |word: &str| hosts.iter().any(|host| word.contains(host.split('.').next().unwrap_or(host)));
    run.command.iter_mut().skip(1).filter(|word| is_host(word)).for_each(|word| *word = LEFT_OUT.into());
    run.environment.values_mut().chain([&mut run.system]).for_each(text);
    recording.modules.iter_mut().for_each(|module| path(&mut module.path));
    for frame in &mut recording.frames {
        frame.file.iter_mut().for_each(path);
        frame.function.iter_mut().for_each(text);
    }
    // A GPU's UUID names one card in the world. Its place among those of the run tells it from the others as well.
    let devices = recording.processes.iter().flat_map(|process| &process.devices);
    let ids: BTreeSet<String> = devices.filter_map(|device| device.id.clone()).collect();
    for process in &mut recording.processes {
        path(&mut process.executable);
        for id in process.devices.iter_mut().flat_map(|device| &mut device.id) {
            *id = ids.range(..id.clone()).count().to_string();
        }
        process.devices.iter_mut().flat_map(|device| &mut device.driver).for_each(text);
    }
    // Reports take owners' names from the modules too.
    recording.modules.iter_mut().flat_map(|module| &mut module.package).for_each(text);

    judgement.notes.iter_mut().flat_map(Note::texts_mut).for_each(text);
    judgement.doubts.iter_mut().filter_map(Doubt::text_mut).for_each(text);
    judgement.failure.iter_mut().flat_map(|failure| &mut failure.holders).for_each(|one| text(&mut one.owner.module));
    for finding in &mut judgement.findings {
        [&mut finding.owner.module].into_iter().chain(&mut finding.phase).chain(&mut finding.excused).for_each(text);
        finding.handed_to.iter_mut().flatten().chain(&mut finding.other_containers).for_each(text);
        finding.names.clear();
        finding.held_by.iter_mut().for_each(holder);
    }
}

struct Redactor {
    users: BTreeSet<String>,
    /// The known folders that have characters at which a path in free text would seem to end. Longest first.
    odd_folders: Vec<String>,
}

fn ends_path(c: char) -> bool {
    c.is_whitespace() || "\"'`()[]<>{},;:=".contains(c)
}

impl Redactor {
    fn new(recording: &Recording, file: &str) -> Redactor {
        let run = &recording.run;
        let modules = recording.modules.iter().map(|module| &module.path);
        let files = recording.frames.iter().flat_map(|frame| &frame.file);
        let known = modules.chain(files).chain(&run.command).chain(run.environment.values()).chain(&run.unwatched);
        let paths: BTreeSet<&str> = known.map(String::as_str).chain([file]).collect();

        let in_paths = paths.iter().flat_map(|path| {
            let parts = path.split('/');
            parts.clone().zip(parts.skip(1)).filter(|(folder, _)| HOMES.contains(folder)).map(|(_, user)| user)
        });
        let in_paths =
            in_paths.flat_map(|user| [user, user.split(ends_path).next().unwrap_or(user)]).map(str::to_owned);
        let own = ["USER", "LOGNAME"].into_iter().filter_map(|name| std::env::var(name).ok());
        let users = in_paths.chain(own).filter(|user| user.len() > 1 && !NOBODY.contains(&&user[..])).collect();

        let folders = paths.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..=at]));
        let folders: BTreeSet<_> =
            folders.filter(|folder| folder.starts_with('/') && folder.contains(ends_path)).collect();
        Redactor { users, odd_folders: folders.into_iter().rev().map(str::to_owned).collect() }
    }

    /// The name of the file alone.
    fn path(&self, path: &str) -> String {
        self.without_users(file_name(path.trim_end_matches('/')))
    }

    /// Keeps a number, a flag, a plain word and the name of a file. Anything else may be source text, or a secret.
    fn argument(&self, word: &str) -> String {
        let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_-+.,".contains(c));
        let is_path = word.starts_with(['/', '.', '~']) || word.split('/').all(is_plain);
        match word.split_once('=') {
            Some((name, value)) if is_plain(name) && name.starts_with('-') => {
                format!("{}={}", self.without_users(name), self.argument(&value.replace('=', " ")))
            }
            _ if is_path && is_plain(file_name(word)) => self.path(word),
            _ => LEFT_OUT.into(),
        }
    }

    /// Free text, with each path in it cut down to the name of its file.
    fn text(&self, text: &str) -> String {
        if !text.contains('/') {
            return self.without_users(text);
        }
        let text = self.odd_folders.iter().fold(text.to_owned(), |text, folder| text.replace(folder, "/"));
        let shorten = |word: &str| {
            let path = word.trim_end_matches(ends_path);
            let is_path = !path.ends_with("operator/") && path.contains(char::is_alphanumeric);
            format!("{}{}", if is_path { file_name(path.trim_end_matches('/')) } else { path }, &word[path.len()..])
        };
        self.without_users(&text.split_inclusive(ends_path).map(shorten).collect::<String>())
    }

    /// Replaces a name wherever no letter is next to it.
    fn without_users(&self, text: &str) -> String {
        self.users.iter().rev().fold(text.to_owned(), |text, user| {
            let (mut clean, mut done) = (String::new(), 0);
            for (at, _) in text.match_indices(user) {
                let end = at + user.len();
                if !text[..at].ends_with(char::is_alphabetic) && !text[end..].starts_with(char::is_alphabetic) {
                    clean.extend([&text[done..at], USER]);
                    done = end;
                }
            }
            clean + &text[done..]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor() -> Redactor {
        Redactor::new(&Recording::default(), "/home/ann/My Work/app.leakline")
    }

    #[test]
    fn free_text_keeps_its_words_and_loses_its_folders() {
        let clean = |text| redactor().text(text);
        assert_eq!(
            clean("Not watched: /home/ann/My Work/bin/tool, which is static."),
            "Not watched: tool, which is static."
        );
        assert_eq!(clean("run(lambda at ../src/a.cpp:3:4)"), "run(lambda at a.cpp:3:4)");
        assert_eq!(clean("/opt/a/liba.so:/home/ann"), "liba.so:USER");
        assert_eq!(clean("ann_planner::operator/(Channel)"), "USER_planner::operator/(Channel)");
    }

    #[test]
    fn arguments_that_could_be_source_or_secrets_are_left_out() {
        let words =
            ["200", "--fast", "--in=/home/ann/a b/x.png", "data/", "import os; f(1/2)", "db://ann:pw@host/x", "ann"];
        assert_eq!(
            words.map(|word| redactor().argument(word)),
            ["200", "--fast", "--in=x.png", "data", "...", "...", "USER"]
        );
    }
}
