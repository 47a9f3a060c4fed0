//! A runtime: the read-only system folders that a sandbox gets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) const DEFAULT_RUNTIME: &str = "default";

/// Of the host, only what its package manager installed. `/usr/local`, `/opt` and most of `/etc` are the operator's own.
const HOST_PATHS: [&str; 16] = [
    "usr/bin",
    "usr/sbin",
    "usr/lib",
    "usr/lib64",
    "usr/libexec",
    "usr/share",
    "bin",
    "sbin",
    "lib",
    "lib64",
    "etc/alternatives",
    "etc/fonts",
    "etc/ld.so.cache",
    "etc/mime.types",
    "etc/protocols",
    "etc/services",
];
/// A named runtime was made for sandboxes, so all of its system folders are used.
const ROOT_PATHS: [&str; 8] = ["usr", "bin", "sbin", "lib", "lib32", "lib64", "opt", "etc"];

pub(crate) struct Runtime {
    pub arguments: Vec<OsString>,
    /// The host's folders that it shows.
    pub sources: Vec<PathBuf>,
    pub has_accounts: bool,
}

impl Runtime {
    pub(crate) fn of_host() -> Self {
        Self::new(Path::new("/"), &HOST_PATHS, false)
    }

    pub(crate) fn at(root: &Path) -> Self {
        Self::new(root, &ROOT_PATHS, root.join("etc").exists())
    }

    fn new(root: &Path, paths: &[&str], has_accounts: bool) -> Self {
        let mut runtime = Self { arguments: Vec::new(), sources: Vec::new(), has_accounts };
        for path in paths {
            let (source, inside) = (root.join(path), OsString::from(format!("/{path}")));
            if let Ok(target) = source.read_link() {
                runtime.arguments.extend(["--symlink".into(), target.into(), inside]);
            } else if source.exists() {
                runtime.arguments.extend(["--ro-bind".into(), source.clone().into(), inside]);
                runtime.sources.push(source);
            }
        }
        runtime
    }
}
