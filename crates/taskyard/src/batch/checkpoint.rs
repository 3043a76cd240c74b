//! The checkpoint's file. `docs/batches.md` has its layout.
//!
//! Records need no checksum: one that is damaged matches no item.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::{array, fmt};

use super::ResumePoint;
use super::done::Done;
use super::identity::{Build, ItemId, Salt};
use crate::{Error, ErrorKind};

/// No text begins like this, so even a part of it shows that the file is ours.
const MAGIC: &[u8; 20] = b"\x89taskyard checkpoint";
const VERSION: u32 = 1;
const VERSION_AT: usize = MAGIC.len();
const SALT_AT: usize = 24;
const BUILD_AT: usize = 48;
const POINT_AT: usize = 56;
const HEADER: usize = 1024;
const RECORD: usize = 24;

const LONGEST_KEY: usize = 900;
const NO_KEY: u16 = u16::MAX;

pub(super) struct Checkpoint {
    path: PathBuf,
    /// Locked. `None` if the checkpoint is only read.
    file: Option<File>,
    pub salt: Salt,
    /// The build whose closures have been recorded.
    pub build: Option<Build>,
    pub point: ResumePoint,
    end: u64,
}

/// Records that have yet to be written.
#[derive(Default)]
pub(super) struct Records(Vec<[u8; RECORD]>);

impl Records {
    #[inline]
    pub fn push(&mut self, id: ItemId, index: u64) {
        let mut record = [0; RECORD];
        record[..16].copy_from_slice(&id.to_le_bytes());
        record[16..].copy_from_slice(&index.to_le_bytes());
        self.0.push(record);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl Checkpoint {
    /// Locks the file, which is created if need be. One that is refused is left as it was.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut checkpoint = Self::blank(path)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let file = file.map_err(|cause| checkpoint.cannot("open", &cause))?;
        file.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => checkpoint.refusal("is in use by another run"),
            TryLockError::Error(cause) => checkpoint.cannot("lock", &cause),
        })?;
        let has_header = checkpoint.read_header(&file);
        checkpoint.file = Some(file);
        if !has_header? {
            let mut header =
                sealed([&MAGIC[..], &VERSION.to_le_bytes(), &checkpoint.salt].concat());
            header.resize(HEADER, 0);
            checkpoint.write_at(0, &header)?;
        }
        Ok(checkpoint)
    }

    /// Takes no lock and will write nothing. A missing file is like a new one.
    pub fn peek(path: &Path) -> Result<Self, Error> {
        let mut checkpoint = Self::blank(path)?;
        match File::open(path) {
            Ok(file) => drop(checkpoint.read_header(&file)?),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(checkpoint.cannot("open", &cause)),
        }
        Ok(checkpoint)
    }

    fn blank(path: &Path) -> Result<Self, Error> {
        let random = RandomState::new();
        let checkpoint = Self {
            path: path.into(),
            file: None,
            salt: array::from_fn(|index| random.hash_one(index) as u8),
            build: None,
            point: ResumePoint::default(),
            end: HEADER as u64,
        };
        match fs::metadata(path) {
            Ok(found) if !found.is_file() => Err(checkpoint.refusal("is not a regular file")),
            _ => Ok(checkpoint),
        }
    }

    /// Returns false if the file ends before its header does.
    fn read_header(&mut self, file: &File) -> Result<bool, Error> {
        let mut header = Vec::new();
        let length = file.take(HEADER as u64).read_to_end(&mut header).and(file.metadata());
        let length = length.map_err(|cause| self.cannot("read", &cause))?.len();
        if !MAGIC.starts_with(&header[..header.len().min(MAGIC.len())]) {
            let problem = format!("`{}` is not a taskyard checkpoint", self.path.display());
            return Err(Error::new(ErrorKind::Checkpoint, problem));
        }
        let version =
            (header.len() >= SALT_AT).then(|| u32::from_le_bytes(at(&header, VERSION_AT)));
        if let Some(version) = version.filter(|&version| version != VERSION) {
            return Err(self.refusal(format_args!(
                "has format version {version}, and this program reads only version {VERSION}"
            )));
        }
        if header.len() < HEADER {
            return Ok(false);
        }
        if !is_sealed(&header, SALT_AT + size_of::<Salt>()) {
            return Err(self.refusal("has a damaged header"));
        }
        self.salt = at(&header, SALT_AT);
        self.build = Build::new(u64::from_le_bytes(at(&header, BUILD_AT)));
        self.point = decode_point(&header[POINT_AT..]).unwrap_or_default();
        // The next record is written over a torn one.
        self.end = length - length.saturating_sub(HEADER as u64) % RECORD as u64;
        Ok(true)
    }

    /// The finished items whose index in their source was `first_index` or more.
    pub fn load(&self, first_index: u64) -> Result<Done, Error> {
        let count = self.end.saturating_sub(HEADER as u64) / RECORD as u64;
        let read = |file: &File| {
            let mut file = BufReader::with_capacity(64 << 10, file);
            file.seek(SeekFrom::Start(HEADER as u64))?;
            let mut ids = Vec::new();
            ids.try_reserve_exact(count.saturating_sub(first_index) as usize)?;
            for _ in 0..count {
                let mut record = [0; RECORD];
                file.read_exact(&mut record)?;
                if u64::from_le_bytes(at(&record, 16)) >= first_index {
                    ids.push(ItemId::from_le_bytes(at(&record, 0)));
                }
            }
            Ok(ids)
        };
        let ids: io::Result<_> = match &self.file {
            _ if count == 0 => Ok(Vec::new()),
            Some(file) => read(file),
            None => File::open(&self.path).and_then(|file| read(&file)),
        };
        ids.map(Done::new).map_err(|cause| self.cannot("read", &cause))
    }

    pub fn set_build(&mut self, build: Build) -> Result<(), Error> {
        self.write_at(BUILD_AT as u64, &build.get().to_le_bytes())?;
        self.build = Some(build);
        Ok(())
    }

    pub fn append(&mut self, records: &mut Records) -> Result<(), Error> {
        self.write_at(self.end, records.0.as_flattened())?;
        self.end += (records.0.drain(..).len() * RECORD) as u64;
        Ok(())
    }

    /// A point whose key is too long is stored as the start of the source, which is always safe.
    pub fn set_point(&mut self, point: &ResumePoint) -> Result<(), Error> {
        let start = ResumePoint::default();
        let fits = point.after.as_ref().is_none_or(|key| key.len() <= LONGEST_KEY);
        let point = if fits { point } else { &start };
        if *point != self.point {
            self.write_at(POINT_AT as u64, &encode_point(point))?;
            self.point.clone_from(point);
        }
        Ok(())
    }

    /// Waits for the disk. Some file systems report only now that it is full.
    pub fn sync(&self) -> Result<(), Error> {
        let synced = self.file.as_ref().map_or(Ok(()), File::sync_data);
        synced.map_err(|cause| self.cannot("write", &cause))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let Some(mut file) = self.file.as_ref() else { return Ok(()) };
        let written = file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes));
        written.map_err(|cause| self.cannot("write", &cause))
    }

    /// `problem` completes a sentence about the checkpoint.
    pub fn refusal(&self, problem: impl fmt::Display) -> Error {
        let path = self.path.display();
        Error::new(ErrorKind::Checkpoint, format_args!("the checkpoint `{path}` {problem}"))
    }

    fn cannot(&self, verb: &str, cause: &io::Error) -> Error {
        let problem = format!("cannot {verb} the checkpoint `{}`: {cause}", self.path.display());
        Error::new(ErrorKind::Checkpoint, problem)
    }
}

impl Drop for Checkpoint {
    /// Closing is not enough while a process that another thread is starting shares the descriptor.
    fn drop(&mut self) {
        let _closed_anyway = self.file.as_ref().map(File::unlock);
    }
}

fn encode_point(point: &ResumePoint) -> Vec<u8> {
    let length = point.after.as_ref().map_or(NO_KEY, |key| key.len() as u16);
    let key = point.after.as_deref().unwrap_or_default();
    sealed([&point.finished.to_le_bytes()[..], &length.to_le_bytes(), key.as_bytes()].concat())
}

fn decode_point(bytes: &[u8]) -> Option<ResumePoint> {
    let key = match u16::from_le_bytes(at(bytes, 8)) {
        NO_KEY => None,
        length => Some(str::from_utf8(bytes[10..].get(..length.into())?).ok()?),
    };
    is_sealed(bytes, 10 + key.map_or(0, str::len)).then(|| ResumePoint {
        finished: u64::from_le_bytes(at(bytes, 0)),
        after: key.map(String::from),
    })
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Whether the first `length` bytes are followed by their checksum.
fn is_sealed(bytes: &[u8], length: usize) -> bool {
    bytes[length..].starts_with(&crc32fast::hash(&bytes[..length]).to_le_bytes())
}

#[inline]
fn at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    *bytes[offset..].first_chunk().expect("the layout has a field there")
}
