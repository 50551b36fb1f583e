//! Just enough HTTP for a scraper, on one thread. No client is ever waited for, and each gets bounded room and time.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

/// One more client than this takes the place of the oldest.
const MAX_CLIENTS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);
/// How long to rest when no client can be accepted, as for lack of descriptors.
const REST: Duration = Duration::from_millis(100);

enum Stage {
    Asking(Vec<u8>),
    /// What is left to send.
    Answering(Vec<u8>),
    /// Closing a socket with unread bytes would reset it, and could lose the answer.
    Leaving,
}

struct Client {
    stream: TcpStream,
    stage: Stage,
    since: Instant,
}

pub fn serve(socket: &TcpListener, page: impl Fn() -> String) {
    let mut clients = VecDeque::<Client>::new();
    loop {
        wait(socket, &clients);
        clients.retain_mut(|client| {
            let is_open = client.step(&page).unwrap_or_else(|error| error.kind() == ErrorKind::WouldBlock);
            is_open && client.since.elapsed() < PATIENCE
        });
        match socket.accept().and_then(|(stream, _)| stream.set_nonblocking(true).map(|()| stream)) {
            Ok(stream) => clients.push_back(Client { stream, stage: Stage::Asking(Vec::new()), since: Instant::now() }),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => std::thread::sleep(REST),
        }
        if clients.len() > MAX_CLIENTS {
            clients.pop_front();
        }
    }
}

/// Sleeps until some socket is ready, or a client's time may be up.
fn wait(socket: &TcpListener, clients: &VecDeque<Client>) {
    let wanted =
        |client: &Client| if matches!(client.stage, Stage::Answering(_)) { libc::POLLOUT } else { libc::POLLIN };
    let all = clients.iter().map(|client| (client.stream.as_raw_fd(), wanted(client)));
    let all = all.chain([(socket.as_raw_fd(), libc::POLLIN)]);
    let mut all: Vec<_> = all.map(|(fd, events)| libc::pollfd { fd, events, revents: 0 }).collect();
    // SAFETY: the pointer and the length are those of one vector.
    unsafe { libc::poll(all.as_mut_ptr(), all.len() as _, if clients.is_empty() { -1 } else { 1000 }) };
}

impl Client {
    /// Reads or writes once. Returns whether there is more to do.
    fn step(&mut self, page: impl Fn() -> String) -> io::Result<bool> {
        let mut buffer = [0; 4096];
        match &mut self.stage {
            Stage::Asking(request) => {
                let length = self.stream.read(&mut buffer)?;
                request.extend(buffer[..length].iter().filter(|&&byte| byte != b'\r'));
                if request.len() > MAX_REQUEST_BYTES || request.windows(2).any(|pair| pair == b"\n\n") {
                    self.stage = Stage::Answering(answer(request, page).into_bytes());
                }
                Ok(length > 0)
            }
            Stage::Answering(rest) => {
                rest.drain(..self.stream.write(rest)?);
                if rest.is_empty() {
                    self.stream.shutdown(Shutdown::Write)?;
                    self.stage = Stage::Leaving;
                }
                Ok(true)
            }
            Stage::Leaving => Ok(self.stream.read(&mut buffer)? > 0),
        }
    }
}

fn answer(request: &[u8], page: impl Fn() -> String) -> String {
    let text = String::from_utf8_lossy(request);
    let words: Vec<_> = text.lines().next().unwrap_or_default().split(' ').collect();
    let (status, body) = match words[..] {
        _ if request.len() > MAX_REQUEST_BYTES => ("431 Request Header Fields Too Large", String::new()),
        ["GET" | "HEAD", path, _] if path.split('?').next() == Some("/metrics") => ("200 OK", page()),
        ["GET" | "HEAD", _, _] => ("404 Not Found", "The metrics are at /metrics.\n".into()),
        [_, _, version] if version.starts_with("HTTP/") => ("405 Method Not Allowed", String::new()),
        _ => ("400 Bad Request", String::new()),
    };
    let (length, body) = (body.len(), if words[0] == "HEAD" { "" } else { &body });
    format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {length}\r\n\
        Allow: GET, HEAD\r\nConnection: close\r\n\r\n{body}"
    )
}
