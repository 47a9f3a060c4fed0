//! The system calls that a sandbox may not make. They fail as "not implemented", which programs know how to bear.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

const DENIED: &[i64] = &[
    // New namespaces and mounts. clone3 hides its flags from seccomp, and libc falls back to clone.
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_clone3,
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_chroot,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_open_by_handle_at,
    // Other processes' memory and descriptors.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    // Large parts of the kernel that no skill needs, or that namespaces do not divide.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_syslog,
    libc::SYS_fanotify_init,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_kexec_load,
    // Memory that neither the disk limit nor the memory limit would count.
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_shmget,
    libc::SYS_msgget,
    libc::SYS_semget,
];
/// The families that a network namespace confines. vsock, for one, would reach a virtual machine's host.
const SOCKET_FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
/// x86-64 has a second set of numbers for the same calls, from here up.
const X32_FIRST_NUMBER: u32 = 0x4000_0000;

/// The filter as bubblewrap reads it.
pub(super) fn program() -> io::Result<&'static [u8]> {
    static PROGRAM: LazyLock<Result<Vec<u8>, BackendError>> = LazyLock::new(|| {
        let encode = |it: sock_filter| [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat();
        Ok(deny_x32().into_iter().chain(compile()?).flat_map(encode).collect())
    });
    PROGRAM.as_deref().map_err(|error| io::Error::other(error.to_string()))
}

fn compile() -> Result<BpfProgram, BackendError> {
    let first_argument = |test, value: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value as u64);
    let new_user = first_argument(SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)?;
    let other_family = SOCKET_FAMILIES.iter().map(|family| first_argument(SeccompCmpOp::Ne, *family));
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = DENIED.iter().map(|call| (*call, Vec::new())).collect();
    rules.insert(libc::SYS_clone, vec![SeccompRule::new(vec![new_user])?]);
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(other_family.collect::<Result<_, _>>()?)?]);
    let deny = SeccompAction::Errno(libc::ENOSYS as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, deny, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// seccompiler can only test a call's number for equality.
fn deny_x32() -> [sock_filter; 3] {
    let instruction = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_FIRST_NUMBER),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
