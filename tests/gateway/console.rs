use serde_json::json;
use skillkeep_testkit::{
    Files, Reply, Session, TestApp, Turn, bash, eventually, python_tools, repository, run, say, skillkeep, text,
};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::desk;
use crate::fixtures::*;

const HOSTILE: &str = "<img src=x onerror=alert(1)>'";

fn location(reply: &Reply) -> &str {
    reply.headers.get("location").unwrap_or_else(|| panic!("{}", reply.text())).to_str().unwrap()
}

#[tokio::test]
async fn each_role_does_its_main_jobs_in_chromium() {
    let (app, folder) = (TestApp::start().await, tempfile::tempdir().unwrap());
    let instructions = format!(
        "---\nname: pricing\ndescription: Prices {HOSTILE} shipments.\n---\n# Rates\n\n{PASSAGE}.\n{HOSTILE}\n"
    );
    let skill = open_skill().with("SKILL.md", instructions).with("scripts/more.py", "import absent_module");
    Files::default().with("pricing.zip", skill.zip()).write(folder.path());
    // With no secret, its action is never sent.
    let tickets = desk::edited(Files::example("alert-tickets"), "https://tickets.example.com", &app.model.url);
    app.host(&tickets.with("schemas/alert.json", "{}"), "output").await;
    desk::triage(&app.customer, &[desk::scan(HOSTILE), desk::scan("b")]).await;
    desk::asked(&app.operator).await;
    let opening =
        format!("Working on {HOSTILE} now. {}", "I have gone through all of the files that you sent. ".repeat(4));
    app.model.play([
        bash("cp inputs/* outputs/; cat inputs/*"),
        Turn::Begun(opening, Box::new(say(&format!("{PASSAGE}.")))),
    ]);
    app.model.play_twin([bash("ls inputs; false"), say(&format!("No idea what {HOSTILE} costs."))]);
    let mut command = Command::new(python_tools().join("python"));
    command.arg(repository().join("tests/clients/console.py")).current_dir(&folder).kill_on_drop(true);
    command.envs([("SKILLKEEP_URL", &*app.operator.url), ("OPERATOR", &app.operator.key), ("HOSTILE", HOSTILE)]);
    command.env("PUBLIC_KEY", desk::new_key().public_key());
    let resume = async {
        while !folder.path().join("resume").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        app.model.resume();
        std::future::pending().await
    };
    let finished = tokio::select! { finished = command.output() => finished.unwrap(), never = resume => never };
    assert!(finished.status.success(), "{}", String::from_utf8_lossy(&finished.stderr));
}

#[tokio::test]
async fn each_page_and_form_is_for_its_own_role_and_tenant() {
    let app = TestApp::start().await;
    let (skill, customer) = (app.host(&open_skill(), "output").await, &app.customer.id);
    app.model.play([bash("echo '<script>' > outputs/a.html"), say(PASSAGE)]);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    let (task, file) = (text(&task["id"]), text(&task["output"]["files"][0]["id"]));
    let finding = findings(&app, "pricing", "output_redacted").await.remove(0);
    assert_eq!(finding["evidence"][0]["excerpt"], PASSAGE);
    let rival = app.operator.enrol("rival", "vendor").await;
    let mut sessions = Vec::new();
    for client in [&app.operator, &app.vendor, &app.customer, &rival, &rival.enrol("outsider", "customer").await] {
        sessions.push(Session::of(client).await);
    }
    sessions.push(Session::signed_out(&rival));
    let (owner, vendors, submitter) =
        ([403, 200, 403, 404, 403, 303], [403, 200, 403, 200, 403, 303], [403, 404, 200, 404, 404, 303]);
    for (path, expected) in [
        (String::new(), [200, 200, 200, 200, 200, 303]),
        ("/nowhere".into(), [404, 404, 404, 404, 404, 303]),
        ("/health".into(), [200, 403, 403, 403, 403, 303]),
        (format!("/tenants/{customer}"), [200, 403, 403, 403, 403, 303]),
        ("/skills".into(), vendors),
        ("/customers".into(), vendors),
        (format!("/findings?customer={customer}"), vendors),
        ("/audit".into(), vendors),
        (format!("/skills/{skill}"), owner),
        (format!("/skills/{skill}/versions/1"), owner),
        (format!("/skills/{skill}/card?customer={customer}"), owner),
        (format!("/customers/{customer}"), owner),
        (format!("/findings/{}", text(&finding["id"])), owner),
        (format!("/run/{skill}"), [403, 200, 200, 404, 404, 303]),
        (format!("/tasks/{task}"), submitter),
        (format!("/tasks/{task}/events"), submitter),
        (format!("/files/{file}"), submitter),
    ] {
        for (index, (session, status)) in sessions.iter().zip(expected).enumerate() {
            let reply = session.get(&path).await;
            assert_eq!(reply.status, status, "{path} as visitor {index}");
            assert_has(reply.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
            assert_lacks(
                reply.text(),
                if index > 2 {
                    &["harbour", "globex"]
                } else if index == 2 {
                    &["harbour"]
                } else {
                    &[]
                },
            );
        }
    }
    assert!(
        sessions[2].get(&format!("/files/{file}")).await.headers["content-disposition"]
            .to_str()
            .unwrap()
            .starts_with("attachment")
    );

    let fields =
        [("skill", &*skill), ("tier", "trace"), ("task", "0"), ("name", "new"), ("role", "vendor"), ("input", "Go.")];
    for (path, others) in [
        (format!("/customers/{customer}/grants"), &[0, 2, 3, 4, 5][..]),
        (format!("/skills/{skill}"), &[0, 2, 3, 4, 5]),
        (format!("/keys/{customer}"), &[0, 3, 4, 5]),
        (format!("/tasks/{task}"), &[0, 1, 3, 4, 5]),
        (format!("/run/{skill}"), &[0, 3, 4, 5]),
        ("/tenants".into(), &[1, 2, 3, 4, 5]),
    ] {
        for index in others {
            assert!(
                [401, 403, 404].contains(&sessions[*index].post(&path, &fields).await.status),
                "{path} as visitor {index}"
            );
        }
    }
}

#[tokio::test]
async fn a_form_needs_its_token_and_its_own_site() {
    let app = TestApp::start().await;
    let (vendor, new) = (Session::of(&app.vendor).await, [("name", "initech")]);
    for token in [String::new(), Session::of(&app.customer).await.token] {
        let mut forged = vendor.clone();
        forged.token = token;
        assert_eq!(forged.post("/customers", &new).await.status, 403);
    }
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(Reply::of(vendor.form("/customers", &new).header(name, value)).await.status, 403);
        assert_eq!(
            Reply::of(vendor.form("/sign-in", &[("key", &app.customer.key)]).header(name, value)).await.status,
            403
        );
    }
    assert_eq!(Reply::of(vendor.form("/customers", &new).header("origin", &app.vendor.url)).await.status, 303);
    let with_cookie = app.vendor.with_key("").request(reqwest::Method::GET, "skills").header("cookie", &vendor.cookie);
    Reply::of(with_cookie).await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_session_ends_with_its_key_its_time_or_a_sign_out() {
    let app = TestApp::start().await;
    let (out, keys) = (Session::signed_out(&app.vendor), format!("tenants/{}/keys", app.customer.id));
    assert_eq!(location(&out.get("/tasks?after=a").await), "/console/sign-in?next=%2Fconsole%2Ftasks%3Fafter%3Da");
    for (next, expected) in [
        ("/console/tasks", "/console/tasks"),
        ("//elsewhere.invalid", "/console"),
        ("/console/..//elsewhere.invalid", "/console"),
    ] {
        let form = out.form("/sign-in", &[("key", &app.vendor.key), ("next", next)]);
        let reply = Reply::of(form.header("x-forwarded-proto", "https")).await;
        assert_eq!(location(&reply), expected);
        assert_has(reply.headers["set-cookie"].to_str().unwrap(), "; HttpOnly; SameSite=Lax; Secure");
    }
    let token = app.vendor.post("tokens", json!({})).await.ok();
    assert_eq!(out.post("/sign-in", &[("key", text(&token["token"]))]).await.status, 401);
    assert!(!out.get(&format!("/sign-in?key={}", app.vendor.key)).await.headers.contains_key("set-cookie"));

    let [signed_out, revoked, old] =
        [Session::of(&app.vendor).await, Session::of(&app.customer).await, Session::of(&app.operator).await];
    signed_out.post("/sign-out", &[]).await;
    app.vendor.delete(&format!("{keys}/{}", text(&app.vendor.list(&keys).await[0]["id"]))).await.ok();
    assert_eq!(
        [signed_out.get("").await.status, revoked.get("").await.status, old.get("").await.status],
        [303, 303, 200]
    );
    assert!(app.disk().holding(old.cookie.split('=').nth(1).unwrap()).is_empty());
    app.tamper("UPDATE sessions SET expires_at = expires_at - 12 * 60 * 60").await;
    assert_eq!(old.get("").await.status, 303);
}

#[tokio::test]
async fn the_audit_page_names_an_altered_record() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let vendor = Session::of(&app.vendor).await;
    assert_has(vendor.get("/audit").await.text(), "4 records checked");
    app.tamper("UPDATE audit_records SET detail = 'no JSON' WHERE action = 'grant.set'").await;
    assert_has(vendor.get("/audit").await.text(), "Record 4 is missing or altered");
}

#[tokio::test]
async fn a_form_follows_any_schema_and_its_snippet_runs_as_text() {
    let app = TestApp::start().await;
    let name = "it's $(touch x) \"n\"";
    let fields = json!({name: {"$ref": "#/$defs/n"}, "flag": {"type": ["boolean", "null"]}, "list": {"type": "array"}, "size": {"enum": [1, "1"]},
        "text": {"anyOf": [{"type": "string"}, {"type": "null"}]}});
    let schema = json!({"$defs": {"n": {"type": "integer", "minimum": 7}}, "type": "object", "properties": fields, "required": [name]});
    let skill =
        app.host(&sealed_skill_running("print('\"low\"')").with("case.json", schema.to_string()), "output").await;
    let (customer, path) = (Session::of(&app.customer).await, format!("/run/{skill}"));
    let typed = |list| {
        [
            ("operation", "grade"),
            ("case0", "007"),
            ("case1", "false"),
            ("case2", list),
            ("case3", "\"1\""),
            ("case4", "  a\r\n"),
        ]
    };
    assert_has(customer.post(&path, &typed("[1,")).await.text(), "List is not valid JSON");
    let id = location(&customer.post(&path, &typed("[1]")).await).replace("/console/tasks/", "");
    app.customer.events(&json!({"id": id})).await;
    let sent = app.vendor.get(&format!("skills/grader/tasks/{id}")).await.ok()["request"]["cases"].take();
    assert_eq!(sent, json!([{name: 7, "flag": false, "list": [1], "size": "1", "text": "  a\n"}]));

    let (page, folder) = (customer.get(&path).await.text(), tempfile::tempdir().unwrap());
    let snippet = lazy_regex::regex_captures!("(?s)(curl .*?)</pre>", &page).unwrap().1.replace("&quot;", "\"");
    let mut shell = Command::new("sh");
    shell.args(["-c", &snippet]).envs([("SKILLKEEP_API_KEY", &*app.customer.key), ("no_proxy", "127.0.0.1")]);
    assert_has(run(shell.current_dir(&folder)).await.stdout, r#""results":["low"]"#);
    assert!(Files::read(folder.path()).0.is_empty());
}

#[tokio::test]
async fn the_demo_links_to_a_console_that_holds_its_runs() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = skillkeep(&["demo", "--serve", "--listen", "127.0.0.1:0"]);
    let mut demo = command.env("TMPDIR", folder.path()).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut printed) = (BufReader::new(demo.stdout.take().unwrap()), String::new());
    while !printed.contains("operator  http") {
        assert_ne!(stdout.read_line(&mut printed).await.unwrap(), 0, "{printed}");
    }
    let (_, link, console) = lazy_regex::regex_captures!(r"vendor +((http\S+)/sign-in\S+)", &printed).unwrap();
    let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let signed_in = Reply::of(http.get(link)).await;
    let page = Reply::of(http.get(console).header("cookie", &signed_in.headers["set-cookie"])).await.text();
    ["probing-customer", "1 on hold", "123 of 10,000 decisions", "Asked for the skill"]
        .iter()
        .for_each(|part| assert_has(&page, part));
    run(Command::new("sh").args(["-c", &format!("kill {}", demo.id().unwrap())])).await;
    eventually("it stopped", async || demo.try_wait().unwrap().is_some()).await;
}

#[tokio::test]
async fn a_stale_form_undoes_no_change_and_an_upload_opens_no_sealed_skill() {
    let app = TestApp::start().await;
    let (skill, vendor) = (app.host(&sealed_skill(), "output").await, Session::of(&app.vendor).await);
    let (page, action) = (format!("/customers/{}", app.customer.id), format!("/customers/{}/grants", app.customer.id));
    let shown = vendor.get(&page).await.text();
    let was = lazy_regex::regex_captures!(r#"name="was" value="([^"]*)""#, &shown).unwrap().1.replace("&quot;", "\"");
    let form = |was| [("skill", &*skill), ("tier", "trace"), ("was", was)];
    for (was, status) in [("", 400), (&was, 303), (&was, 400)] {
        assert_eq!(vendor.post(&action, &form(was)).await.status, status);
    }

    let open = reqwest::multipart::Part::bytes(Files::skill("grader", PASSAGE).zip()).file_name("grader.zip");
    let upload =
        reqwest::multipart::Form::new().text("token", vendor.token.clone()).text("default", "on").part("files", open);
    let reply =
        Reply::of(vendor.request(reqwest::Method::POST, &format!("/skills/{skill}/versions")).multipart(upload)).await;
    assert_has(location(&reply), "version=2&done=kept-back");
    assert_eq!(app.vendor.get("skills/grader").await.ok()["default_version"], "1");
}

#[tokio::test]
async fn the_overview_is_not_reassured_by_a_revocation() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.host(&sealed_skill(), "output").await;
    let vendor = Session::of(&app.vendor).await;
    assert_has(vendor.get("").await.text(), "No sign of it.");
    app.customer.ask("pricing", EXTRACTION).await.refused(403, "extraction_refused");
    app.vendor.delete(&app.grant_path("pricing")).await.ok();
    assert_has(vendor.get("").await.text(), "The new findings are of past customers");
}
