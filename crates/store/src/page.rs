/// A slice of a list that runs from newest to oldest.
pub struct Page {
    pub after: Option<String>,
    pub limit: i64,
}

impl Page {
    /// Every id on the page is below this.
    pub(crate) fn upper_bound(&self) -> &str {
        self.after.as_deref().unwrap_or("zzz")
    }
}
