//! The console without a browser.

use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder};

use crate::{Client, Reply};

/// One session. Paths start below `/console`, and no redirect is followed.
#[derive(Clone)]
pub struct Session {
    pub cookie: String,
    pub token: String,
    url: String,
    http: reqwest::Client,
}

impl Session {
    pub fn signed_out(client: &Client) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self { cookie: String::new(), token: String::new(), url: client.url.clone(), http: http.build().unwrap() }
    }

    pub async fn of(client: &Client) -> Self {
        let mut session = Self::signed_out(client);
        let reply = session.post("/sign-in", &[("key", &client.key)]).await;
        session.cookie = reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        let page = session.get("").await.text();
        session.token = page.split(r#"name="token" value=""#).nth(1).unwrap().split('"').next().unwrap().to_owned();
        session
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/console{path}", self.url)).header("cookie", &self.cookie)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let fields = fields.iter().copied().chain([("token", self.token.as_str())]);
        self.request(Method::POST, path)
            .multipart(fields.fold(Form::new(), |form, (name, value)| form.text(name.to_owned(), value.to_owned())))
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        Reply::of(self.form(path, fields)).await
    }
}
