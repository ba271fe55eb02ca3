//! That a file's size does not decide the memory that moving it takes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::rounds::{built, peak_mib, rounded, scratch};

const MIB: usize = 1 << 20;

/// The binary's peak, as 1 GiB of random bytes is downloaded, stored and uploaded again.
pub async fn file() -> Result<Value> {
    const ALLOWED_MIB: f64 = 100.0;
    const SIZE_MIB: usize = 1024;
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0")?, scratch()?);
    let url = format!("http://{}", listener.local_addr()?);
    let workflow = json!({"name": "file", "flow": ["input >> ON_SUCCESS >> get", "get >> ON_SUCCESS >> put"], "config": {
        "get": {"component": "http_request", "url": url},
        "put": {"component": "http_request", "url": url, "method": "PUT", "body": "{{get.body}}"},
    }});
    std::fs::write(folder.path().join("workflow.yaml"), workflow.to_string())?;
    let service = std::thread::spawn(move || send_and_compare(&listener, SIZE_MIB));
    let (mut command, start) = (Command::new(built("arcrun")?), Instant::now());
    let peak = peak_mib(command.arg("run").arg(folder.path()).arg("--store").arg(folder.path().join("runs.db")))?;
    let seconds = rounded(start.elapsed().as_secs_f64());
    service.join().ok().context("the service panicked")??;
    Ok(json!({"ratio": rounded(peak / ALLOWED_MIB), "peak_mib": peak, "allowed_mib": ALLOWED_MIB, "seconds": seconds}))
}

/// Serves the download, and then checks each byte of the upload.
fn send_and_compare(listener: &TcpListener, size_mib: usize) -> Result<()> {
    let piece = |number: usize| {
        let mut bytes = vec![0; MIB];
        fastrand::Rng::with_seed(number as u64).fill(&mut bytes);
        bytes
    };
    let request = || {
        let mut reader = BufReader::new(listener.accept()?.0);
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
        anyhow::Ok(reader)
    };
    let mut download = request()?.into_inner();
    write!(download, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", size_mib * MIB)?;
    (0..size_mib).try_for_each(|number| download.write_all(&piece(number)))?;

    let (mut upload, mut received) = (request()?, vec![0; MIB]);
    for number in 0..size_mib {
        upload.read_exact(&mut received)?;
        ensure!(received == piece(number), "the upload differs in mebibyte {number}");
    }
    Ok(write!(upload.get_mut(), "HTTP/1.1 204 No Content\r\n\r\n")?)
}
