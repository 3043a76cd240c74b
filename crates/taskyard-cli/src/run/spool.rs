//! Output that waits for its job to end: in memory up to a budget, and beyond it in one temporary
//! file, which has no name and so cannot be left behind.

use std::env;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::Context;

const MOST_IN_MEMORY: usize = 8 << 20;
const MOST_IN_MEMORY_EACH: usize = 1 << 20;
const BLOCK: usize = 256 << 10;

#[derive(Default)]
pub struct Spool {
    file: Option<Arc<File>>,
    blocks_made: u64,
    free_blocks: Vec<u64>,
    in_memory: usize,
}

/// One stream of one job. Give it back with [`Spool::release`].
#[derive(Default)]
pub struct Capture {
    pub start: Vec<u8>,
    /// Where the rest is.
    file: Option<Arc<File>>,
    blocks: Vec<u64>,
    spilled: usize,
}

impl Spool {
    pub fn append(&mut self, capture: &mut Capture, mut bytes: &[u8]) -> anyhow::Result<()> {
        let has_room = self.in_memory + bytes.len() <= MOST_IN_MEMORY
            && capture.start.len() + bytes.len() <= MOST_IN_MEMORY_EACH;
        if has_room && capture.spilled == 0 {
            capture.start.extend(bytes);
            self.in_memory += bytes.len();
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile().with_context(|| cannot("make"))?.into()),
        };
        capture.file.get_or_insert_with(|| Arc::clone(file));
        while !bytes.is_empty() {
            let (index, used) = (capture.spilled / BLOCK, capture.spilled % BLOCK);
            if index == capture.blocks.len() {
                let block = self.free_blocks.pop().unwrap_or(self.blocks_made);
                self.blocks_made = self.blocks_made.max(block + 1);
                capture.blocks.push(block);
            }
            let (part, rest) = bytes.split_at(bytes.len().min(BLOCK - used));
            let offset = capture.blocks[index] * BLOCK as u64 + used as u64;
            file.write_all_at(part, offset).with_context(|| cannot("write"))?;
            capture.spilled += part.len();
            bytes = rest;
        }
        Ok(())
    }

    pub fn release(&mut self, capture: Capture) {
        self.in_memory -= capture.start.len();
        self.free_blocks.extend(capture.blocks);
    }
}

impl Capture {
    /// Gives `write` the bytes, piece by piece.
    pub fn replay(&self, mut write: impl FnMut(&[u8]) -> anyhow::Result<()>) -> anyhow::Result<()> {
        write(&self.start)?;
        let Some(file) = &self.file else { return Ok(()) };
        let mut buffer = vec![0; self.spilled.min(BLOCK)];
        for (index, block) in self.blocks.iter().enumerate() {
            let part = &mut buffer[..(self.spilled - index * BLOCK).min(BLOCK)];
            file.read_exact_at(part, block * BLOCK as u64).with_context(|| cannot("read"))?;
            write(part)?;
        }
        Ok(())
    }
}

fn cannot(verb: &str) -> String {
    format!("cannot {verb} the temporary file for output in `{}`", env::temp_dir().display())
}
