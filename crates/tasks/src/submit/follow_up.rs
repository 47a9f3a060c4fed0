//! A follow-up inherits only what its customer has: their own turns and uploads, and the output that was released.

use serde_json::json;
use skillkeep_agent::input_path;
use skillkeep_sandbox::paths::INPUTS;
use skillkeep_store::Status;

use super::planning::{MAX_FILES, add_size, clashes, invalid, within_limit};
use crate::conversation::{Speaker, Turn};
use crate::plan::{PlacedFile, Plan, Work};
use crate::{Gateway, Problem, Result};

const PARAM: &str = "previous_task";

pub(super) async fn inherit(
    gateway: &Gateway,
    tenant_id: &str,
    skill_id: &str,
    id: &str,
    plan: &mut Plan,
) -> Result<()> {
    let Work::FreeText { turns, .. } = &mut plan.work else {
        return Err(invalid(PARAM, "A follow-up is a task in words: give `input`."));
    };
    let not_found = || Problem::not_found("task").at(PARAM);
    let task = gateway.store.task(id).await?.filter(|task| task.tenant_id == tenant_id).ok_or_else(not_found)?;
    let earlier = Plan::read(&gateway.store, id).await?.ok_or_else(not_found)?;
    if task.skill_id != skill_id || earlier.grant_id != plan.grant_id {
        return Err(invalid(PARAM, "The earlier task was of another skill, or under a grant that has ended."));
    }
    if task.status != Status::Completed {
        return Err(invalid(PARAM, &format!("The earlier task is {}, not completed.", task.status.as_str())));
    }
    let view = gateway.view(task).await?;
    let was_screened = matches!(earlier.work, Work::FreeText { .. });
    let (mut inherited, asked) = match earlier.work {
        Work::FreeText { input, turns, .. } => (turns, input),
        Work::Operation { name, cases, .. } => (Vec::new(), json!({"operation": name, "cases": cases}).to_string()),
    };
    inherited.retain(|turn| turn.role != Speaker::Instructions);
    inherited.extend([
        Turn { role: Speaker::User, text: asked },
        Turn { role: if was_screened { Speaker::Gateway } else { Speaker::Assistant }, text: view.answer() },
    ]);
    turns.splice(..0, inherited);

    // Of two files for one place, the newer stays. One that was deleted is left out.
    let (mut returned, mut total_bytes) = (Vec::<PlacedFile>::new(), 0);
    for (index, file) in view.files().into_iter().enumerate() {
        let path = Some(format!("{INPUTS}/{}", file.base_name())).filter(|path| !clashes(&returned, path));
        returned.push(PlacedFile {
            id: file.id.to_owned(),
            path: path.unwrap_or(input_path(index, file.base_name())),
            is_answer: was_screened,
        });
    }
    for placed in std::mem::take(&mut plan.files).into_iter().chain(returned).chain(earlier.files) {
        if !clashes(&plan.files, &placed.path)
            && let Some(file) = gateway.store.file(tenant_id, &placed.id).await?
        {
            add_size(&mut total_bytes, file.bytes)?;
            plan.files.push(placed);
        }
    }
    within_limit("files", plan.files.len(), MAX_FILES, "files, with those of earlier turns")
}
