//! Connects the observer to the server for Prometheus.

use crate::outputs::Outputs;
use crate::room::host_room;
use anyhow::{Result, anyhow};
use leakline_recording::Run;
use std::io::{self, Write};
use std::net::SocketAddr;

/// Takes the port, and has each of the observer's reports published there.
pub fn serve(address: SocketAddr, run: &Run, outputs: &mut Outputs) -> Result<()> {
    let (mut publisher, server) = leakline_metrics::bind(address, run).map_err(|error| {
        let why =
            if error.kind() == io::ErrorKind::AddrInUse { "the port is in use".into() } else { error.to_string() };
        anyhow!("can't serve metrics on {address}: {why}; give --metrics another address, or 0 for any free port")
    })?;
    if address.port() == 0 {
        let _ = writeln!(io::stderr(), "leakline: metrics are at http://{}/metrics", server.address()?);
    }
    outputs.listeners.push(Box::new(move |report| publisher.publish(report, host_room(report.recording))));
    outputs.servers.push(Box::new(move || server.serve()));
    Ok(())
}
