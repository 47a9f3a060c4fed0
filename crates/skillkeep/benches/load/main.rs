//! The gateway under load, all on loopback. The first argument names the run: see docs/benchmarks.md.
#![allow(clippy::unwrap_used, clippy::panic)]

mod faults;
mod peers;
mod rig;
mod soak;
mod waiting;

#[tokio::main]
async fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["peers"] => peers::run(None).await,
        ["peers", programs] => peers::run(Some(programs.as_ref())).await,
        ["waiting"] => waiting::run().await,
        ["soak"] => soak::run().await,
        ["faults", disk] => faults::run(disk.as_ref()).await,
        _ => println!("Give one of: peers [FOLDER OF THEIR PROGRAMS], waiting, soak, faults FOLDER ON A SMALL DISK"),
    }
}
