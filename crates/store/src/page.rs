/// A slice of a list, which runs from newest to oldest unless it is ascending.
pub struct Page {
    pub after: Option<String>,
    pub limit: i64,
    pub is_ascending: bool,
}

impl Page {
    /// Every id on the page is past this.
    pub(crate) fn bound(&self) -> &str {
        self.after.as_deref().unwrap_or(if self.is_ascending { "" } else { "zzz" })
    }
}

/// `paged!(page, "SELECT … WHERE owner = $3", "id", owner)`. The page itself takes `$1` and `$2`.
macro_rules! paged {
    ($page:expr, $select:expr, $id:literal $(, $arg:expr)* $(,)?) => {{
        let select = if $page.is_ascending {
            concat!($select, " AND ", $id, " > $1 ORDER BY ", $id, " LIMIT $2")
        } else {
            concat!($select, " AND ", $id, " < $1 ORDER BY ", $id, " DESC LIMIT $2")
        };
        $crate::db::sql!(select, $page.bound(), $page.limit $(, $arg)*)
    }};
}
pub(crate) use paged;
