//! A server on loopback whose tests write each byte themselves.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};

pub trait Socket: Read + Write {}

impl<T: Read + Write> Socket for T {}

/// Gives its port. Each connection has a thread, and is closed when `serve` returns.
pub fn listen(serve: impl Fn(&mut dyn Socket) -> io::Result<()> + Send + Sync + 'static) -> u16 {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || socket.set_nodelay(true).and_then(|()| serve(&mut socket)));
        }
    });
    port
}

/// Reads one request, and gives its head.
pub fn request(socket: &mut dyn Socket) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        socket.read_exact(&mut byte)?;
        head.extend(byte);
    }
    let head = String::from_utf8_lossy(&head).into_owned();
    let length = header(&head, "content-length").map_or(0, |length| length.parse().unwrap());
    socket.read_exact(&mut vec![0; length])?;
    Ok(head)
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    headers.find(|(written, _)| written.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// `headers` are whole lines.
pub fn respond(socket: &mut dyn Socket, status: u16, headers: &str, body: impl AsRef<[u8]>) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n", body.as_ref().len());
    socket.write_all(&[head.as_bytes(), body.as_ref()].concat())?;
    socket.flush()
}

/// The catalog for a GET, and otherwise the answer `Yes`.
pub fn usual(head: &str) -> Value {
    if head.starts_with("GET") {
        return json!({"data": [{"id": "writer"}]});
    }
    json!({"choices": [{"message": {"content": "Yes"}, "finish_reason": "stop"}],
           "usage": {"prompt_tokens": 10, "completion_tokens": 1}})
}

/// Answers requests until the client leaves.
pub fn provide(socket: &mut dyn Socket) -> io::Result<()> {
    loop {
        let head = request(socket)?;
        respond(socket, 200, "", usual(&head).to_string())?;
    }
}

impl super::Study {
    /// One ungraded arm, whose model `writer` is at this origin.
    pub fn campaign_at(&self, origin: &str, items: usize) -> Value {
        let mut campaign = self.campaign(items);
        campaign["models"]["writer"]["base_url"] = json!(format!("{origin}/v1"));
        campaign["phases"][0]["graders"] = json!([]);
        campaign
    }
}
