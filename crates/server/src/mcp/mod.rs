//! An MCP server on Streamable HTTP. It is made anew for each request, so any replica can answer.

mod call;
mod tools;

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use skillkeep_store::Page;
use skillkeep_tasks::{Code, Problem};
use utoipa_axum::routes;

use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{MAX_JSON_BYTES, read_text};
use crate::error::{ApiError, Result};
use crate::openapi::{Routes, group};
use crate::routes::files::own_file;

const FILES: &str = "skillkeep://files/";
const TASKS: &str = "skillkeep://tasks/";
const LISTED_TASKS: i64 = 20;
const INSTRUCTIONS: &str = "Each tool runs a hosted skill, and each call is billed. Returned files are resources. A task \
    goes on if its call is cut off: find it among the resources, rather than call again.";

#[derive(Clone)]
struct Server {
    app: Arc<App>,
    caller: Caller,
}

type Outcome<T> = std::result::Result<T, ErrorData>;

pub(crate) fn all() -> Routes {
    group("mcp", [routes!(serve)])
}

/// Speak MCP
///
/// JSON-RPC over Streamable HTTP, with no sessions. There is a tool for each of your skills and each operation.
#[utoipa::path(
    post, path = "/mcp",
    request_body = Object,
    responses(
        (status = 200, content((Object = "application/json"), (Object = "text/event-stream"))),
        (status = 202, description = "A notification was taken"),
        (status = "4XX", description = "A refusal: the gateway's own, or one of MCP's")
    )
)]
async fn serve(State(app): AppState, Extension(caller): Authenticated, request: Request) -> Result<Response> {
    caller.require_tenant()?;
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, Body::from(read_text(body, MAX_JSON_BYTES).await?));
    // A proxy may give any host name. Pages are refused by their origin instead, and none has the key anyway.
    let config = (StreamableHttpServerConfig::default().disable_allowed_hosts().enforce_origin_validation())
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(MAX_JSON_BYTES as usize);
    let server = Server { app, caller };
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await.map(Body::new))
}

fn protocol_error(error: impl Into<ApiError>) -> ErrorData {
    let problem = error.into().0;
    let data = Some(problem.to_json());
    match problem.code {
        Code::NotFound => ErrorData::resource_not_found(problem.message, data),
        _ => ErrorData::internal_error(problem.message, data),
    }
}

impl Server {
    async fn resource(&self, uri: &str) -> Result<ResourceContents> {
        if let Some(id) = uri.strip_prefix(TASKS) {
            let task = self.app.tasks.show(self.caller.require_tenant()?, id).await?;
            return Ok(ResourceContents::text(serde_json::to_string(&task)?, uri).with_mime_type("application/json"));
        }
        let id = uri.strip_prefix(FILES).ok_or_else(|| Problem::not_found("resource"))?;
        let file = own_file(&self.app, &self.caller, id).await?;
        let content = match String::from_utf8(self.app.store().file_content(&file).await?) {
            Ok(text) => ResourceContents::text(text, uri),
            Err(binary) => ResourceContents::blob(BASE64_STANDARD.encode(binary.as_bytes()), uri),
        };
        Ok(match mime_guess::from_path(&file.name).first_raw() {
            Some(media_type) => content.with_mime_type(media_type),
            None => content,
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
            .with_server_info(Implementation::new("skillkeep", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Outcome<ListToolsResult> {
        let offers = tools::offers(&self.app, &self.caller).await.map_err(protocol_error)?;
        let tools = ListToolsResult::with_all_items(offers.into_iter().map(|offer| offer.tool).collect());
        Ok(ListToolsResult { cache_scope: Some(CacheScope::Private), ttl_ms: Some(0), ..tools })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Outcome<CallToolResponse> {
        let offers = tools::offers(&self.app, &self.caller).await.map_err(protocol_error)?;
        let offer = offers.into_iter().find(|offer| offer.tool.name == request.name);
        let offer = offer.ok_or_else(|| ErrorData::invalid_params("There is no such tool.", None))?;
        Ok(call::run(self, offer, request.arguments.unwrap_or_default(), &context).await.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Outcome<ListResourcesResult> {
        let page = Page { after: None, limit: LISTED_TASKS, is_ascending: false };
        let tasks = self.app.store().tasks(self.caller.name(), &page).await.map_err(protocol_error)?;
        let resources = tasks.iter().map(|task| {
            let description = format!("A task of {} that is {}.", task.skill_id, task.status.as_str());
            Resource::new(format!("{TASKS}{}", task.id), &task.id).with_description(description)
        });
        let resources = ListResourcesResult::with_all_items(resources.collect());
        Ok(ListResourcesResult { cache_scope: Some(CacheScope::Private), ttl_ms: Some(0), ..resources })
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Outcome<ReadResourceResponse> {
        let content = self.resource(&request.uri).await.map_err(protocol_error)?;
        Ok(ReadResourceResult::new(vec![content]).with_cache_scope(CacheScope::Private).with_ttl_ms(0).into())
    }
}
