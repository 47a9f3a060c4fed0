//! Zip and tar archives.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Cursor, Read, Write};

use flate2::read::MultiGzDecoder;
use tar::EntryType;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipArchive, ZipWriter};

use crate::error::{PackageError, Result, invalid};
use crate::package::PackageFile;
use crate::upload::{MAX_UNPACKED_BYTES, Upload, clean_path, past_unpacked_limit};

/// Room for a tar's headers and padding on top of its files.
const TAR_OVERHEAD_BYTES: u64 = 8 << 20;
const MAX_LINK_BYTES: u64 = 4_096;

pub(crate) fn unpack(bytes: &[u8], upload: &mut Upload) -> Result<()> {
    if bytes.starts_with(b"PK") {
        unpack_zip(bytes, upload)
    } else if bytes.starts_with(&[0x1f, 0x8b]) {
        // Skipped entries and long-name records are inflated too, so the whole stream needs a bound.
        let mut stream = MultiGzDecoder::new(bytes).take(MAX_UNPACKED_BYTES + TAR_OVERHEAD_BYTES);
        let unpacked = unpack_tar(&mut stream, upload)
            // gzip's checksum comes after tar's end marker.
            .and_then(|()| io::copy(&mut stream, &mut io::sink()).map(drop).map_err(broken));
        if stream.limit() == 0 { Err(past_unpacked_limit()) } else { unpacked }
    } else if bytes.get(257..262) == Some(b"ustar") {
        unpack_tar(bytes, upload)
    } else {
        Err(invalid!("The file is not a zip or a tar.gz archive, nor a SKILL.md."))
    }
}

fn broken(error: impl Display) -> PackageError {
    invalid!("The archive is broken or unsupported: {error}.")
}

fn unpack_zip(bytes: &[u8], upload: &mut Upload) -> Result<()> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(broken)?;
        // Many tools write UTF-8 names without setting the flag that says so.
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => entry.name().map_err(broken)?.into_owned(),
        };
        if entry.is_symlink() {
            upload.add_link(&name, &io::read_to_string(entry.take(MAX_LINK_BYTES)).map_err(broken)?)?;
        } else if !entry.is_dir() {
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            upload.add_file(&name, entry, executable)?;
        }
    }
    Ok(())
}

fn unpack_tar(stream: impl Read, upload: &mut Upload) -> Result<()> {
    for entry in tar::Archive::new(stream).entries().map_err(broken)? {
        let entry = entry.map_err(broken)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        match entry.header().entry_type() {
            EntryType::Symlink => upload.add_link(&name, &target)?,
            // A hard link's target is relative to the archive, not to the link.
            EntryType::Link => {
                let depth = clean_path(&name)?.unwrap_or_default().matches('/').count();
                upload.add_link(&name, &format!("{}{target}", "../".repeat(depth)))?;
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                upload.add_file(&name, entry, executable)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The same files always give the same bytes.
pub(crate) fn pack(folder: &str, files: &BTreeMap<String, PackageFile>) -> io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, file) in files {
        let options = SimpleFileOptions::default()
            .last_modified_time(DateTime::default())
            .unix_permissions(if file.executable { 0o755 } else { 0o644 });
        archive.start_file(format!("{folder}/{path}"), options)?;
        archive.write_all(&file.bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}
