/// An id such as `task_0198…`. Ids sort by age, so lists page by id alone.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::now_v7().simple())
}
