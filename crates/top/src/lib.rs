//! The screen of `leakline top`, which shows a recording while its program runs.
//!
//! One thread `follow`s the file, so that the other can always `draw` and take keys.

#![forbid(unsafe_code)]

mod draw;
mod follow;

use anyhow::{Context, Result};
use follow::{Follower, Scene, Version};
use leakline_gate::Gate;
use leakline_platform::own::Interruption;
use leakline_platform::threads;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyModifiers};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

/// How often the file is looked at, and the screen brought up to date.
const TICK: Duration = Duration::from_millis(250);

/// Shows a recording until the user quits, or prints it once if there is no terminal to draw on. Returns the signal
/// that ended the showing, if one did.
pub fn show(path: &Path, gate: Gate) -> Result<Option<i32>> {
    let mut follower = Follower::new(path, gate);
    let mut scene = Scene::new(path);
    if !io::stdout().is_terminal() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        scene.version = Some(follower.read()?);
        leakline_files::show(io::stdout(), draw::plain(&scene).as_bytes())?;
        return Ok(None);
    }
    follower.check()?;
    let (sender, news) = mpsc::sync_channel(1);
    threads::spawn(move || {
        while sender.send(follower.poll()).is_ok() {
            std::thread::sleep(TICK);
        }
    })?;
    let interruption = Interruption::catch()?;
    let shown = ratatui::try_init().and_then(|terminal| until_quit(terminal, scene, &news, &interruption));
    let _ = ratatui::try_restore();
    shown.context("can't use the terminal; with its output in a pipe, `top` prints one snapshot")
}

/// Draws each tick, until a key or a signal says to quit. Returns that signal.
fn until_quit(
    mut terminal: DefaultTerminal,
    mut scene: Scene,
    news: &Receiver<Result<Option<Version>>>,
    interruption: &Interruption,
) -> io::Result<Option<i32>> {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    while interruption.signal().is_none() {
        for item in news.try_iter() {
            scene.update(item);
        }
        terminal.draw(|frame| draw::draw(frame, &scene, has_colour))?;
        if !event::poll(TICK)? {
            continue;
        }
        let Some(key) = event::read()?.as_key_press_event() else { continue };
        let with_control = key.modifiers == KeyModifiers::CONTROL;
        match key.code {
            KeyCode::Char('q' | 'Q') | KeyCode::Esc => return Ok(None),
            KeyCode::Char('c') if with_control => return Ok(None),
            KeyCode::Char('l') if with_control => terminal.clear()?,
            _ => {}
        }
    }
    Ok(interruption.signal())
}
