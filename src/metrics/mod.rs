//! `run --metrics`: each look leaves a page, and a small [`server`] hands out the latest.

mod server;

use crate::machine;
use anyhow::{Result, anyhow};
use leakline_analysis::views;
use leakline_recording::Run;
use leakline_report::{Metrics, Report};
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

/// Takes the port. Returns what is to be told of each look, and the server, which never returns.
pub fn bind(address: SocketAddr, run: &Run) -> Result<(impl FnMut(Report) + use<>, impl FnOnce() + use<>)> {
    // The standard library opens every socket with close-on-exec, so the program does not inherit this one.
    let bound = TcpListener::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
    let socket = bound.map_err(|error| {
        let why =
            if error.kind() == io::ErrorKind::AddrInUse { "the port is in use".into() } else { error.to_string() };
        anyhow!("can't serve metrics on {address}: {why}; give --metrics another address, or 0 for any free port")
    })?;
    if address.port() == 0 {
        let _ = writeln!(io::stderr(), "leakline: metrics are at http://{}/metrics", socket.local_addr()?);
    }
    let mut metrics = Metrics::new(run);
    let page = Arc::new(Mutex::new(metrics.at_first()));
    let latest = Arc::clone(&page);
    let listener = move |report: Report| {
        let gauges = views::gauges(report.recording, report.judgement, machine::room(report.recording));
        let next = metrics.after(report, &gauges);
        *page.lock().unwrap_or_else(PoisonError::into_inner) = next;
    };
    Ok((listener, move || server::serve(&socket, || latest.lock().unwrap_or_else(PoisonError::into_inner).clone())))
}
