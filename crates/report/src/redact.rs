//! Takes user names, paths and source text out of a judged recording, so that no format can show them.

use leakline_recording::{HeldBy, Recording, Run, file_name, is_absolute};
use leakline_verdict::{Doubt, Judgement, Note};
use std::collections::BTreeSet;

/// This stands for a user's name.
const USER: &str = "USER";
/// This stands for an argument that was left out.
const LEFT_OUT: &str = "...";
/// Accounts that are nobody's name, and whose names are common words in code.
const NOBODY: &[&str] = &["root", "user", "admin", "runner", "ubuntu", "build", "test", "app", "dev"];
/// Folders whose children are named after users.
const HOMES: &[&str] = &["home", "Users", "users"];

/// Takes user names, paths and source text out of a recording and its judgement. `file` is the recording's name.
pub fn redact(recording: &mut Recording, judgement: &mut Judgement, file: &mut String) {
    let redactor = Redactor::new(recording, file);
    *file = redactor.path(file);
    redact_run(&mut recording.run, &redactor);
    redact_hosts(&mut recording.run, judgement);
    redact_places(recording, &redactor);
    number_devices(recording);
    redact_judgement(judgement, &redactor);
}

fn redact_run(run: &mut Run, redactor: &Redactor) {
    run.excerpts.clear();
    if let Some((program, arguments)) = run.command.split_first_mut() {
        *program = redactor.path(program);
        for word in arguments {
            *word = redactor.argument(word);
        }
    }
    redactor.clean_texts(run.environment.values_mut());
    redactor.clean_texts([&mut run.system]);
}

fn redact_hosts(run: &mut Run, judgement: &mut Judgement) {
    run.host = None;
    let members = judgement.job.iter_mut().flat_map(|job| &mut job.members);
    let hosts: BTreeSet<String> = members.filter_map(|member| member.host.take()).collect();
    let short_names: Vec<&str> = hosts.iter().map(|host| host.split('.').next().unwrap_or(host)).collect();
    // A launcher may pass the name of one machine to all ranks.
    for word in run.command.iter_mut().skip(1) {
        if short_names.iter().any(|name| word.contains(name)) {
            *word = LEFT_OUT.into();
        }
    }
}

/// Redacts the modules, the frames, the programs and their drivers.
fn redact_places(recording: &mut Recording, redactor: &Redactor) {
    for module in &mut recording.modules {
        redactor.clean_paths([&mut module.path]);
        // Reports take the names of owners from the packages.
        redactor.clean_texts(&mut module.package);
    }
    for frame in &mut recording.frames {
        redactor.clean_paths(&mut frame.file);
        redactor.clean_texts(&mut frame.function);
    }
    for process in &mut recording.processes {
        redactor.clean_paths([&mut process.executable]);
        redactor.clean_texts(process.devices.iter_mut().flat_map(|device| &mut device.driver));
    }
}

/// A GPU's UUID names one card in the world. Its place among those of the run tells it from the others just as well.
fn number_devices(recording: &mut Recording) {
    let devices = recording.processes.iter_mut().flat_map(|process| &mut process.devices);
    let ids: Vec<&mut String> = devices.flat_map(|device| &mut device.id).collect();
    let sorted: BTreeSet<String> = ids.iter().map(|id| id.to_string()).collect();
    for id in ids {
        *id = sorted.range(..id.clone()).count().to_string();
    }
}

fn redact_judgement(judgement: &mut Judgement, redactor: &Redactor) {
    redactor.clean_texts(judgement.notes.iter_mut().flat_map(Note::texts_mut));
    redactor.clean_texts(judgement.doubts.iter_mut().filter_map(Doubt::text_mut));
    if let Some(failure) = &mut judgement.failure {
        redactor.clean_texts(failure.holders.iter_mut().map(|holder| &mut holder.owner.module));
    }
    for finding in &mut judgement.findings {
        redactor.clean_texts([&mut finding.owner.module]);
        redactor.clean_texts(finding.phase.iter_mut().chain(&mut finding.excused));
        redactor.clean_texts(finding.handed_to.iter_mut().flatten().chain(&mut finding.other_containers));
        finding.names.clear();
        if let Some(held_by) = &mut finding.held_by {
            redact_holder(held_by, redactor);
        }
    }
}

fn redact_holder(held_by: &mut HeldBy, redactor: &Redactor) {
    redactor.clean_texts(held_by.container.iter_mut().chain(&mut held_by.extensions));
    for step in &mut held_by.path {
        redactor.clean_texts(step.name.iter_mut().chain(&mut step.module));
    }
}

/// Knows the users and the folders of one recording, and takes them out of text.
struct Redactor {
    /// The names of the users that the paths tell of, and of the user who asks for the report.
    users: BTreeSet<String>,
    /// The known folders that have characters at which a path in free text would seem to end. Each comes before
    /// the folders above it.
    odd_folders: Vec<String>,
}

/// Whether a path in free text is taken to end at this character.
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
        Redactor { users: users_in(&paths), odd_folders: odd_folders_in(&paths) }
    }

    fn clean_paths<'a>(&self, paths: impl IntoIterator<Item = &'a mut String>) {
        for path in paths {
            *path = self.path(path);
        }
    }

    fn clean_texts<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            *text = self.text(text);
        }
    }

    /// The name of the file alone.
    fn path(&self, path: &str) -> String {
        self.without_users(file_name(path.replace('\\', "/").trim_end_matches('/')))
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
        // In this order, a name comes before any that it begins with.
        self.users.iter().rev().fold(text.to_owned(), |text, user| without_user(&text, user))
    }
}

fn without_user(text: &str, user: &str) -> String {
    let mut clean = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(user) {
        let end = start + user.len();
        if !text[..start].ends_with(char::is_alphabetic) && !text[end..].starts_with(char::is_alphabetic) {
            clean.extend([&text[done..start], USER]);
            done = end;
        }
    }
    clean + &text[done..]
}

fn users_in(paths: &BTreeSet<&str>) -> BTreeSet<String> {
    let mut users: BTreeSet<_> =
        ["USER", "LOGNAME", "USERNAME"].into_iter().filter_map(|name| std::env::var(name).ok()).collect();
    for path in paths {
        let parts = path.split(['/', '\\']);
        for (_, user) in parts.clone().zip(parts.skip(1)).filter(|(folder, _)| HOMES.contains(folder)) {
            // The path may be followed by other text, so the name may end sooner than its part does.
            let first_word = user.split(ends_path).next().unwrap_or(user);
            users.extend([user, first_word].map(str::to_owned));
        }
    }
    users.retain(|user| user.len() > 1 && !NOBODY.contains(&user.as_str()));
    users
}

fn odd_folders_in(paths: &BTreeSet<&str>) -> Vec<String> {
    let mut folders = BTreeSet::new();
    for path in paths.iter().filter(|path| is_absolute(path)) {
        let above = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
        folders.extend(above.filter(|folder| folder.contains(ends_path)));
    }
    folders.into_iter().rev().map(str::to_owned).collect()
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
