use std::collections::HashMap;

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};

use crate::body::Path;
use crate::console::form::{Posted, back_to};
use crate::console::layout::DELETED;
use crate::console::parts::{count, empty, heading, link, pager, status, table, time};
use crate::console::session::Visiting;
use crate::error::Result;
use crate::list::{EVERYTHING, Paging};

pub(crate) async fn list(Extension(visit): Visiting, paging: Paging) -> Result<Markup> {
    let tenant_id = visit.caller.require_tenant()?;
    let list = paging.list(visit.store().tasks(tenant_id, &paging.0).await?, |it| &it.id).0;
    let skills = HashMap::<_, _>::from_iter(
        visit.store().skills(Some(tenant_id), &EVERYTHING).await?.into_iter().map(|it| (it.id, it.name)),
    );
    let rows = list.data.iter().map(|task| {
        let skill = skills.get(&task.skill_id).map_or("A skill that you no longer have", String::as_str);
        [
            link("tasks", &task.id, time(task.created_at)),
            html! { bdi { (skill) } },
            status(task.status),
            html! { (count(task.billed_decisions)) },
        ]
    });
    let (lead, skills) = match visit.is_vendor() {
        true => ("Your own trials of your skills. Customers' tasks are theirs.", "/console/skills"),
        false => ("All of your tasks, from this console and from programs.", "/console"),
    };
    let content = html! {
        (heading("Tasks", lead, html! {}))
        section.panel {
            @if list.data.is_empty() {
                (empty("No tasks yet", html! { a.button.primary href=(skills) { "Choose a skill to run" } }))
            } @else {
                (table(&["Sent", "Skill", "Status", "Decisions"], rows))
                (pager(&list, ""))
            }
        }
    };
    Ok(visit.page("Tasks", content))
}

pub(crate) async fn change(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Posted(fields): Posted,
) -> Result<Redirect> {
    let (tasks, tenant_id) = (&visit.app.tasks, visit.caller.require_tenant()?);
    if fields.text("change") == "delete" {
        tasks.delete(tenant_id, &id).await?;
        return Ok(back_to("/console/tasks", DELETED));
    }
    Ok(Redirect::to(&format!("/console/tasks/{}", tasks.cancel(tenant_id, &id).await?.id)))
}
