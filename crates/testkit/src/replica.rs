use tokio::process::{Child, Command};

use crate::Client;

/// One `skillkeep serve`.
pub struct Replica {
    pub url: String,
    /// Empty if it serves none.
    pub metrics_url: String,
    pub(crate) process: Child,
}

/// A field of a process's status that is in kB, such as `VmRSS`.
pub fn memory_mib(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

impl Replica {
    /// The same caller, of this replica.
    pub fn called_by(&self, client: &Client) -> Client {
        let mut client = client.clone();
        client.url.clone_from(&self.url);
        client
    }

    pub fn pid(&self) -> u32 {
        self.process.id().unwrap()
    }

    pub fn resident_mib(&self) -> f64 {
        memory_mib(self.pid(), "VmRSS")
    }

    /// `signal` is a name such as `KILL`.
    pub async fn signal(&self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    /// Returns whether it exited with 0.
    pub async fn ended(&mut self) -> bool {
        self.process.wait().await.unwrap().success()
    }

    pub async fn stop(&mut self, signal: &str) {
        self.signal(signal).await;
        self.ended().await;
    }
}
