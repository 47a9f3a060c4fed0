use include_dir::{Dir, DirEntry};

/// The files of a folder that is built into the binary, by their paths within it.
pub(crate) fn files_of(folder: &Dir<'_>) -> Vec<(String, Vec<u8>)> {
    let files = |entry: &DirEntry<'_>| match entry {
        DirEntry::Dir(inner) => files_of(inner),
        DirEntry::File(file) => vec![(file.path().to_string_lossy().into_owned(), file.contents().to_vec())],
    };
    folder.entries().iter().flat_map(files).collect()
}
