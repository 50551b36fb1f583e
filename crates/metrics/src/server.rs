//! The HTTP server. All clients share one thread, and each gets one answer, in bounded memory and time.

use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, http};
use hyper_util::rt::TokioIo;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;
use std::{future, io};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time;

/// One more client than this takes the place of the oldest, so silent clients can't lock a scraper out.
const MAX_CLIENTS: usize = 32;
/// A scraper's request has a few hundred bytes.
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// How long a client may stay. Prometheus itself gives a scrape this long by default.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to rest when no client can be accepted, as for lack of descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// A port on which `/metrics` is to be served.
///
/// All of its descriptors are opened with close-on-exec, so the watched program inherits none.
pub struct Server {
    listener: TcpListener,
    runtime: Runtime,
    page: watch::Receiver<String>,
}

impl Server {
    pub(crate) fn bind(address: SocketAddr, page: watch::Receiver<String>) -> io::Result<Server> {
        let runtime = runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        Ok(Server { listener, runtime, page })
    }

    /// Where it listens. If port 0 was asked for, this has the port that the system chose.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Answers clients on this thread, and never returns.
    pub fn serve(self) {
        self.runtime.block_on(self.accept_clients());
    }

    async fn accept_clients(&self) {
        let mut clients = VecDeque::<JoinHandle<_>>::new();
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            };
            clients.retain(|client| !client.is_finished());
            if clients.len() == MAX_CLIENTS
                && let Some(oldest) = clients.pop_front()
            {
                oldest.abort();
                // Its socket is closed once this returns, so a burst of clients can't use up the descriptors.
                let _ = oldest.await;
            }
            clients.push_back(tokio::spawn(time::timeout(CLIENT_TIMEOUT, serve_client(stream, self.page.clone()))));
        }
    }
}

/// Errors are ignored here: hyper answers a malformed request itself, and a client that has gone needs no answer.
async fn serve_client(mut stream: TcpStream, page: watch::Receiver<String>) {
    let service = service_fn(|request| future::ready(answer(&request, &page)));
    let mut protocol = http1::Builder::new();
    protocol.keep_alive(false).half_close(true).title_case_headers(true).max_buf_size(MAX_REQUEST_BYTES);
    let _ = protocol.serve_connection(TokioIo::new(&mut stream), service).await;
    // Closing a socket with unread bytes would reset it, and the client could lose the answer.
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}

fn answer(request: &Request<Incoming>, page: &watch::Receiver<String>) -> http::Result<Response<String>> {
    let (status, body) = match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => (StatusCode::OK, page.borrow().clone()),
        (&Method::GET | &Method::HEAD, _) => (StatusCode::NOT_FOUND, "The metrics are at /metrics.\n".into()),
        _ => (StatusCode::METHOD_NOT_ALLOWED, String::new()),
    };
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
        .header(ALLOW, "GET, HEAD")
        .body(body)
}
