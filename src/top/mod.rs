//! `leakline top`. One thread [`follow`]s the file, so that the other can always [`draw`] and take keys.

mod draw;
mod follow;

use crate::{cli, config, output};
use anyhow::{Context, Result};
use follow::{Follower, Scene};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyModifiers};
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// How often the file is looked at, and the screen brought up to date.
const TICK: Duration = Duration::from_millis(250);

pub fn top(arguments: &cli::Top) -> Result<u8> {
    let mut follower = Follower::new(&arguments.file, config::load(&arguments.config)?);
    let mut scene = Scene::new(&arguments.file);
    if !io::stdout().is_terminal() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        scene.take(follower.read().map(Some));
        scene.problem.take().map_or(Ok(()), Err)?;
        output::show(io::stdout(), draw::plain(&scene).as_bytes())?;
        return Ok(0);
    }
    follower.check()?;
    let (sender, news) = mpsc::sync_channel(1);
    std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        while sender.send(follower.poll()).is_ok() {
            std::thread::sleep(TICK);
        }
    })?;
    // SIGHUP keeps its default: there is no terminal left to restore.
    let signal = Arc::new(AtomicUsize::new(0));
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT] {
        signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
    }
    let shown = ratatui::try_init().and_then(|mut terminal| {
        while signal.load(Ordering::Relaxed) == 0 {
            news.try_iter().for_each(|one| scene.take(one));
            if !show(&mut terminal, &scene)? {
                return Ok(0);
            }
        }
        Ok(128 + signal.load(Ordering::Relaxed) as u8)
    });
    let _ = ratatui::try_restore();
    shown.context("can't use the terminal; with its output in a pipe, `top` prints one snapshot")
}

/// Draws, and waits a moment for a key. Returns whether to go on.
fn show(terminal: &mut DefaultTerminal, scene: &Scene) -> io::Result<bool> {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    terminal.draw(|frame| draw::draw(frame, scene, has_colour))?;
    let key = if event::poll(TICK)? { event::read()?.as_key_press_event() } else { None };
    Ok(match key.map(|key| (key.code, key.modifiers == KeyModifiers::CONTROL)) {
        Some((KeyCode::Char('q' | 'Q') | KeyCode::Esc, _) | (KeyCode::Char('c'), true)) => false,
        Some((KeyCode::Char('l'), true)) => terminal.clear().map(|()| true)?,
        _ => true,
    })
}
