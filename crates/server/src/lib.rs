//! The HTTP faces. They authenticate and translate, and leave every decision on a task to the task service.

mod app;
mod auth;
mod body;
mod console;
mod error;
mod list;
mod mcp;
mod observe;
mod openai;
mod openapi;
mod pace;
mod reference;
mod repeats;
mod routes;

pub use app::{App, router};
pub use auth::{Oidc, OidcSettings};
pub use console::report_page;
