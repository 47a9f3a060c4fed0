//! Reads a sandbox's use of memory from the host's `/proc`. A process that ends meanwhile counts as nothing.

use std::fs;

use rustix::process::Pid;

/// About what the kernel keeps for an empty file, which a tmpfs's size does not count.
const BYTES_PER_INODE: u64 = 1_024;

pub(super) fn children(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect()
}

pub(super) fn memory(bubblewrap: Pid, disk: u64) -> u64 {
    let mut pending = children(bubblewrap);
    let mut total = pending.first().map_or(0, |first| inodes(*first, disk) * BYTES_PER_INODE);
    while let Some(pid) = pending.pop() {
        total += resident(pid);
        pending.extend(children(pid));
    }
    total
}

/// Pages of the runtime's files are left out: the kernel can drop them, and sandboxes share them.
fn resident(pid: Pid) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let sizes = status.lines().filter_map(|line| line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:")));
    sizes.filter_map(|size| size.trim_end_matches("kB").trim().parse::<u64>().ok()).sum::<u64>() << 10
}

fn inodes(pid: Pid, disk: u64) -> u64 {
    // Until the sandbox is set up its root is the host's, which the size tells apart.
    let root = rustix::fs::statvfs(format!("/proc/{pid}/root")).ok();
    root.filter(|root| root.f_blocks == disk.div_ceil(root.f_bsize.max(1)))
        .map_or(0, |root| root.f_files - root.f_ffree)
}
