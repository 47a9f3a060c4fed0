use serde_json::json;
use skillkeep_testkit::{Reply, RuleSkill::Parcels, TestApp};

use crate::fixtures::*;

async fn start() -> TestApp {
    let app = TestApp::start().await;
    app.host(&Parcels.files(), "output").await;
    app
}

async fn send(app: &TestApp, content: &str) -> Reply {
    let id = app.customer.upload("cases", content).await;
    app.customer.post("tasks", json!({"skill": "parcels", "operation": "decide", "cases_file": id})).await
}

#[tokio::test]
async fn results_go_back_in_the_form_that_the_cases_came_in() {
    let app = start().await;
    let sheet = "\u{feff}Parcels for May;;;;;\r\n\r\nNote;Zone;Express;Fragile;Weight kg;LENGTH_CM\r\n\
                 =1+1;Local;no;FALSE;2,5;10\r\n;;;;;\r\nrush;world;Yes;TRUE;20;10\r\n";
    let task = send(&app, sheet).await.completed();
    let results = json!([{"freight": false, "price": 6}, {"freight": true, "price": 186}]);
    assert_eq!((&task["output"]["results"], &task["usage"]["decisions"]), (&results, &json!(2)));
    assert_eq!(each(items(&task["notices"]), "code"), ["columns_ignored"]);
    let returned = "Note;Zone;Express;Fragile;Weight kg;LENGTH_CM;freight;price\n\
                    '=1+1;Local;no;FALSE;2,5;10;false;6\nrush;world;Yes;TRUE;20;10;true;186\n";
    assert_eq!(app.customer.download(&task["output"]["files"][0]["id"]).await, returned);

    let line = json!({"zone": "local", "express": false, "fragile": false, "weight_kg": 2.5, "length_cm": 10});
    let task = send(&app, &format!("\n{line}\r\n")).await.completed();
    assert_eq!(task["output"]["files"][0]["name"], "results.jsonl");
    assert_eq!(app.customer.download(&task["output"]["files"][0]["id"]).await, format!("{}\n", results[0]));
}

#[tokio::test]
async fn a_bad_row_is_named_by_line_and_column_and_nothing_is_charged() {
    let app = start().await;
    for (content, place) in [
        ("zone,Weight kg\nlocal,2\n\nlocal,heavy\n", "Line 4, column \"Weight kg\""),
        ("zone,weight_kg\nlocal,2\nmoon,2\n", "Line 3, column \"zone\""),
        ("{\"zone\":\"local\"}\n{\"zone\":3}\n", "Line 2, field \"zone\""),
    ] {
        assert_has(send(&app, content).await.refused(400, "invalid_case")["message"].as_str().unwrap(), place);
    }
    let used = app.used("parcels").await;
    assert_eq!([&used["tasks"], &used["decisions"]], [0, 0]);
}
