use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

fn main() {
    let port = std::env::var("PORT").unwrap();
    for mut stream in TcpListener::bind(format!("127.0.0.1:{port}")).unwrap().incoming().flatten() {
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
        let _ = write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nfirst");
    }
}
