//! Writes a report to a stream, which may be a terminal, a pipe or a file.

use anstream::AutoStream;
use anstream::stream::RawStream;
use std::io::{self, Write};

/// Sends text to a terminal with its colours, and anywhere else without. A reader that leaves early is no error.
pub fn show(stream: impl RawStream, text: &[u8]) -> io::Result<()> {
    // It goes out in one piece, since the ranks of a job share their stream.
    let mut whole = AutoStream::new(Vec::new(), AutoStream::choice(&stream));
    whole.write_all(text)?;
    write_unchanged(stream, &whole.into_inner())
}

/// Sends bytes as they are. A reader that leaves early is no error.
pub fn write_unchanged(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
