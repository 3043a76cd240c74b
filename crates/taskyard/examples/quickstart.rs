//! Counts the lines and takes the checksum of every file under a directory, in worker processes.
//! One job among them crashes and one hangs, and neither disturbs the rest.
//!
//! `cargo run --release --example quickstart [DIR]`

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::{env, process, thread};

use serde::{Deserialize, Serialize};
use taskyard::{Failure, Pool, task};
use walkdir::{DirEntry, WalkDir};

#[derive(Serialize, Deserialize)]
struct Summary {
    lines: usize,
    checksum: u32,
}

// An `OsString` can carry a file name that is not UTF-8, which serde refuses in a `PathBuf`.
#[task(timeout = "1m")]
fn summarize(path: OsString) -> io::Result<Summary> {
    let mut file = BufReader::new(File::open(path)?);
    let (mut lines, mut crc) = (0, crc32fast::Hasher::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        lines += chunk.iter().filter(|&&byte| byte == b'\n').count();
        crc.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(Summary { lines, checksum: crc.finalize() })
}

#[task]
fn crash() {
    process::abort()
}

#[task(timeout = "500ms")]
fn hang() {
    loop {
        thread::park();
    }
}

fn main() -> anyhow::Result<()> {
    taskyard::init(); // in a worker this never returns

    let root = env::args_os().nth(1).map_or(PathBuf::from("."), PathBuf::from);
    let mut paths = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.depth() > 0 => eprintln!("skipped: {error}"),
            Err(error) => anyhow::bail!("{error}"),
        }
    }

    let pool = Pool::new()?;
    let doomed = [("crash", pool.spawn(crash::job())), ("hang", pool.spawn(hang::job()))];
    let summaries = pool.run(paths.iter().map(|path| summarize::job(path.into())));

    let mut out = io::stdout();
    writeln!(out, "   CRC-32    lines  file")?;
    for (path, summary) in paths.iter().zip(summaries) {
        match summary {
            Ok(Summary { lines, checksum }) => {
                writeln!(out, " {checksum:08x} {lines:>8}  {}", path.display())?
            }
            Err(failure) => writeln!(out, "{}: {}", path.display(), describe(&failure))?,
        }
    }
    for (name, handle) in doomed {
        if let Err(failure) = handle.join() {
            writeln!(out, "{name}: {}", describe(&failure))?;
        }
    }
    writeln!(out, "{}", pool.status())?;
    Ok(())
}

fn is_wanted(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !(entry.file_name() == ".git" || entry.file_name() == "target")
}

fn describe(failure: &Failure) -> String {
    format!("{:?}: {failure}", failure.kind())
}
