//! Serves the state of a run to Prometheus.
//!
//! [`bind`] returns two halves. Whoever judges the run gives each report to the [`Publisher`], which turns it into a
//! page. The [`Server`] runs on a thread of its own and hands out the latest page, so no client can hold up the run.

#![forbid(unsafe_code)]

mod server;

pub use server::Server;

use leakline_analysis::views::{self, Room};
use leakline_recording::Run;
use leakline_report::{Metrics, Report};
use std::io;
use std::net::SocketAddr;
use tokio::sync::watch;

/// Takes the port, and starts no thread. Until the first report, the page says that the run is inconclusive.
pub fn bind(address: SocketAddr, run: &Run) -> io::Result<(Publisher, Server)> {
    let metrics = Metrics::new(run);
    let (page, latest_page) = watch::channel(metrics.at_first());
    Ok((Publisher { metrics, page }, Server::bind(address, latest_page)?))
}

/// Replaces the page that the [`Server`] hands out.
pub struct Publisher {
    metrics: Metrics,
    page: watch::Sender<String>,
}

impl Publisher {
    /// Publishes a report. `host_room` is the memory that the machine has left for the program, if that is known.
    pub fn publish(&mut self, report: Report, host_room: Option<Room>) {
        let gauges = views::gauges(report.recording, report.judgement, host_room);
        self.page.send_replace(self.metrics.after(report, &gauges));
    }
}
