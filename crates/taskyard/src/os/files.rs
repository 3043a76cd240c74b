//! Who may read a store's files, and how their paths are spelled in a URL.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::path::{Path, PathBuf};

/// Creates an empty file that only its owner, or also its group, can use. It must not exist.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn create_private(path: &Path, is_for_group: bool) -> io::Result<File> {
    cfg_select! {
        unix => {
            use std::os::unix::fs::PermissionsExt;
            create(path, Some(Permissions::from_mode(if is_for_group { 0o660 } else { 0o600 })))
        }
        _ => create(path, None),
    }
}

/// Creates an empty file for whoever can use `model`. It must not exist.
pub(crate) fn create_like(path: &Path, model: &Path) -> io::Result<File> {
    let model = fs::metadata(model)?;
    let file = create(path, Some(model.permissions()))?;
    // A file that root creates must not lock the store's owner out.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _not_allowed = fchown(&file, Some(model.uid()), Some(model.gid()))
            .or_else(|_| fchown(&file, None, Some(model.gid())));
    }
    Ok(file)
}

fn create(path: &Path, permissions: Option<Permissions>) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).append(true).create_new(true).open(path)?;
    // The umask would take away from permissions that are given at the creation.
    if let Some(permissions) = permissions {
        let _file_system_has_none = file.set_permissions(permissions);
    }
    Ok(file)
}

/// The path whose `as_encoded_bytes` these are.
pub(crate) fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    cfg_select! {
        unix => <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into(),
        _ => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}
