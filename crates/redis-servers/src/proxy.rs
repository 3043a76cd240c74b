//! A network that can fail, between clients and one server.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::Server;

/// Passes connections on to a server.
pub struct Proxy {
    port: u16,
    target: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    clients: Vec<TcpStream>,
    is_cut: bool,
    is_closed: bool,
    /// The next request with these bytes is the last on its connection.
    doomed: Option<Vec<u8>>,
    /// The next request with these bytes is put in `held`.
    slow: Option<Vec<u8>>,
    held: Vec<u8>,
}

impl Proxy {
    /// Listens on a free port.
    pub fn to(server: &Server) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port());
        let proxy =
            Self { port: listener.local_addr().unwrap().port(), target, state: Arc::default() };
        let shared = Arc::clone(&proxy.state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if state.is_closed {
                    return;
                }
                if !state.is_cut
                    && let Ok(server) = TcpStream::connect(("127.0.0.1", target))
                {
                    let copy = |stream: &TcpStream| stream.try_clone().unwrap();
                    state.clients.push(copy(&client));
                    relay(copy(&server), copy(&client), Arc::default());
                    relay(client, server, Arc::clone(&shared));
                }
            }
        });
        proxy
    }

    /// Its URL, with no options.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Ends every connection, and every new one until [`mend`](Self::mend).
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = true;
        state.clients.drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    /// Undoes [`cut`](Self::cut).
    pub fn mend(&self) {
        self.state.lock().unwrap().is_cut = false;
    }

    /// The next request that has this text reaches the server, but its reply is lost.
    pub fn lose_reply_to(&self, text: &str) {
        self.state.lock().unwrap().doomed = Some(text.into());
    }

    /// The next request that has this text stays in the network.
    pub fn hold_back(&self, text: &str) {
        self.state.lock().unwrap().slow = Some(text.into());
    }

    /// Lets that request arrive, and waits until the server has answered it.
    pub fn deliver_held(&self) {
        let mut server = TcpStream::connect(("127.0.0.1", self.target)).unwrap();
        server.write_all(&self.state.lock().unwrap().held).unwrap();
        server.set_read_timeout(Some(crate::PATIENCE)).unwrap();
        server.read_exact(&mut [0]).unwrap();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        self.state.lock().unwrap().is_closed = true;
        let _wakes_the_listener = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, state: Arc<Mutex<State>>) {
    let _may_be_closed = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            let has = |text: &mut Vec<u8>| bytes.windows(text.len()).any(|part| part == text);
            let mut state = state.lock().unwrap();
            if state.slow.take_if(has).is_some() {
                state.held = bytes.into();
                continue;
            }
            if state.doomed.take_if(has).is_some() {
                let _may_be_closed = from.shutdown(Shutdown::Both);
            }
            drop(state);
            if to.write_all(bytes).is_err() {
                break;
            }
        }
        let _may_be_closed = to.shutdown(Shutdown::Write);
    });
}
