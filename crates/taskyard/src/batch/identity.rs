//! How a checkpoint knows an item again.

use std::any::type_name;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::num::NonZero;
use std::sync::OnceLock;

use siphasher::sip128::SipHasher13;

use super::canonical::Canonical;
use crate::task::{Call, Registration};
use crate::{codec, os};

/// The hash of an item's task and its arguments or key.
pub(super) type ItemId = u128;

/// Keys the hash, so that nobody can make up two items with one id.
pub(super) type Salt = [u8; 16];

pub(super) struct Identifier {
    task: &'static str,
    hasher: SipHasher13,
    form: Canonical,
}

impl Identifier {
    pub fn new<C: Call>(salt: &Salt) -> Self {
        let task = match C::ROUTE.name {
            _ if C::ROUTE.is_closure => "",
            // A name that two tasks share does not tell them apart.
            Some(name) if Registration::find(name).is_ok() => name,
            _ => type_name::<C>(),
        };
        Self { task, hasher: SipHasher13::new_with_key(salt), form: Canonical::default() }
    }

    #[inline]
    pub fn identify<C: Call>(
        &mut self,
        call: &C,
        key: Option<&str>,
    ) -> Result<ItemId, codec::Error> {
        let bytes = match key {
            Some(key) => self.form.of(&(self.task, true, key)),
            None => self.form.of(&(self.task, false, call.as_sent())),
        };
        Ok(self.hasher.hash(bytes?).as_u128())
    }
}

/// Tells one build of a program from another, wherever it has been copied to.
pub(super) type Build = NonZero<u64>;

/// The length and the checksum of this program's executable.
pub(super) fn own_build() -> io::Result<Build> {
    static OWN: OnceLock<Build> = OnceLock::new();
    if let Some(&build) = OWN.get() {
        return Ok(build);
    }
    let mut executable = BufReader::with_capacity(64 << 10, File::open(os::own_executable()?)?);
    let (mut checksum, mut length) = (crc32fast::Hasher::new(), 0);
    while let chunk @ [_, ..] = executable.fill_buf()? {
        let read = chunk.len();
        checksum.update(chunk);
        executable.consume(read);
        length += read as u64;
    }
    let build = Build::new(length << 32 | u64::from(checksum.finalize())).unwrap_or(Build::MIN);
    Ok(*OWN.get_or_init(|| build))
}
