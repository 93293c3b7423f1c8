//! Reading claims. The replies here are model-written and model-labelled.

use serde_json::{Value, json};
use wmcp_judge::claim::{Convention, Question, Reading, read_claim};
use wmcp_types::{Claim, ClaimBasis, Navigation, Reply, Status, Tool};

fn read(tool: &str, input: &Value, reply: &Reply, accepted: Option<(&Value, &Reply)>) -> Reading {
    let tool = Tool { name: tool.into(), ..Tool::default() };
    read_claim(reply, Question { tool: &tool, input, convention: &Convention::default(), accepted })
}

#[track_caller]
fn assert_all(tool: &str, expected: Claim, outputs: Value) {
    let misread = |output: &&Value| {
        read(tool, &json!({}), &Reply::completed((*output).clone()), None).claim != expected
    };
    let wrong: Vec<&Value> = outputs.as_array().unwrap().iter().filter(misread).collect();
    assert!(wrong.is_empty(), "not read as {expected:?}: {}", json!(wrong));
}

#[test]
fn structure_comes_first() {
    let text = |text: &str| json!({"content": [{"type": "text", "text": text}]});
    assert_all(
        "act",
        Claim::Success,
        json!([
            {"ok": true, "message": "Cannot be undone"}, {"status": "booked"}, {"status": 204}, {"code": 0, "msg": "ok"}, {"saved": true},
            {"error": null, "id": 4}, {"id": 3, "title": "Milk", "completed": false}, {"result": {"success": "true"}}, text("{\"ok\":true}"), true,
        ]),
    );
    assert_all(
        "act",
        Claim::Refusal,
        json!([
            {"ok": false, "message": "Saved before"}, {"status": "needs_input"}, {"status": "SOLD_OUT"}, {"statusCode": 409}, {"booked": false},
            {"error": {"code": 7}}, [{"field": "age", "message": "Too low"}], {"content": [], "isError": true}, text("Error: no"), false,
        ]),
    );
    assert_all(
        "act",
        Claim::Unclear,
        json!([
            null, {}, [], "undefined", "Operation succeeded", text(""), {"status": "queued"}, {"ok": true, "error": "disk full"}, {"changed": false},
        ]),
    );
}

#[test]
fn prose_is_read_clause_by_clause() {
    assert_all(
        "act",
        Claim::Success,
        json!([
            "Moved 2 crates to bay 4.",
            "Removed 3 invalid rows.",
            "Added \"Not Today\" to the queue.",
            "Deleted. This cannot be undone.",
            "The heating is now off.",
            "Your seat is reserved. If you cannot come, tell us.",
            "Pedido guardado.",
            "设置成功",
        ]),
    );
    assert_all(
        "act",
        Claim::Refusal,
        json!([
            "The crate was not moved.",
            "Selected bay is not available.",
            "Weight must be positive.",
            "Sorry, we close at six.",
            "No such bay.",
            "Only paid orders can be shipped.",
            "0 of 3 rows imported.",
            "Die Notiz wurde nicht gespeichert.",
            "保存できませんでした",
        ]),
    );
    assert_all(
        "act",
        Claim::Unclear,
        json!([
            "Saved the note, but could not share it.",
            "Imported 2 of 3 rows.",
            "Unknown size; defaulted to M.",
            "Processing…",
            "Tallennus epäonnistui",
        ]),
    );
}

#[test]
fn a_reading_tool_may_report_failures_and_nothing() {
    let outputs = json!([[], {"job": 4, "status": "failed", "queue": "mail"}, "No results found.", {"hits": []}, 0, false]);
    assert_all("search_jobs", Claim::Success, outputs);
    assert_all(
        "search_jobs",
        Claim::Refusal,
        json!([{"status": "error", "message": "Bad query"}, "Job not found.", {"error": "no such job"}]),
    );
    assert_all("cancel_job", Claim::Success, json!([{"status": "cancelled"}]));
}

#[test]
fn the_inputs_own_words_are_not_the_tools() {
    let input = json!({"title": "invalid, cannot open"});
    assert_eq!(
        read("act", &input, &Reply::completed(json!("Ticket invalid, cannot open created")), None).claim,
        Claim::Success
    );
}

#[test]
fn likeness_to_an_accepted_reply_decides_what_prose_cannot() {
    let against = |accepted: Value, output: Value| {
        let (control, probe) = (json!({"qty": 2}), json!({"qty": null}));
        read("act", &probe, &Reply::completed(output), Some((&control, &Reply::completed(accepted))))
    };
    assert_eq!(
        against(json!("Lisätty 2 tuotetta"), json!("Lisätty null tuotetta")),
        Reading { claim: Claim::Success, basis: ClaimBasis::Likeness }
    );
    assert_eq!(against(json!("Lisätty 2 tuotetta"), json!("Ei lisätty tuotetta")).claim, Claim::Unclear);
    assert_eq!(against(json!({"id": 1, "qty": 2}), json!({"id": 2, "qty": null})).claim, Claim::Success);
    assert_eq!(against(json!({"id": "line_kqz_4"}), json!({"id": "line_mxb_5"})).claim, Claim::Success);
    for other in
        [json!({"virhe": "määrä"}), json!({"tila": "hylätty"}), json!({"tila": "valmis", "tehty": false})]
    {
        assert_eq!(
            against(json!({"tila": "valmis", "tehty": true}), other.clone()).claim,
            Claim::Unclear,
            "{other}"
        );
    }
}

#[test]
fn a_navigation_claims_only_what_the_next_page_says() {
    let after = |status, output| {
        let navigation = Some(Navigation { url: String::new(), http_status: Some(status) });
        read(
            "act",
            &json!({}),
            &Reply { status: Status::Navigated, output, navigation, ..Reply::default() },
            None,
        )
        .claim
    };
    assert_eq!(after(200, json!([])), Claim::Unclear);
    assert_eq!(after(200, json!([{"@type": "Organization", "name": "Shop"}])), Claim::Unclear);
    assert_eq!(after(200, json!([{"@type": "Message", "text": "Order placed."}])), Claim::Success);
    assert_eq!(after(500, json!([])), Claim::Refusal);
}

/// Scores `tests/replies.jsonl`, or the file that `WMCP_REPLIES` names. Its lines are `{"reply", "label", "style", "readOnly"?}`.
#[test]
fn labelled_replies_are_read_right() {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/replies.jsonl");
    let file = std::env::var("WMCP_REPLIES").unwrap_or(own.into());
    let (mut labelled, mut right, mut opposite) = (0, 0, 0);
    for line in std::fs::read_to_string(file).unwrap().lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let reads = row["readOnly"] == true
            || row["style"] == "empty-search"
            || row["style"] == "data-with-failure-words";
        let claim = read(
            if reads { "search" } else { "act" },
            &json!({}),
            &Reply::completed(row["reply"].clone()),
            None,
        )
        .claim
        .as_str();
        if row["label"] != claim {
            println!("{} read as {claim}: {}", row["label"], row["reply"]);
        }
        if row["label"] != "unclear" {
            labelled += 1;
            right += usize::from(row["label"] == claim);
            opposite += usize::from(row["label"] != claim && claim != "unclear");
        }
    }
    println!("{labelled} labelled success or refusal: {right} right, {opposite} opposite");
    assert!(labelled > 0 && right * 100 >= labelled * 85 && opposite * 100 <= labelled * 2);
}

#[test]
fn no_reply_makes_the_reader_panic_and_a_throw_is_never_a_success() {
    let pieces = [
        "not ", "Error: ", "ok", "added ", "İ", "ß", "é", "失敗", "😀", "\u{202e}", "\n", "\"", "{", "}",
        "{\"ok\":", "false", "404", ". ", "<b>", "",
    ];
    let keys = ["ok", "status", "error", "content", "text", "result", "data", "message", "isError", "code"];
    let mut state = 1_usize;
    let mut next = |bound: usize| {
        state = state * 48_271 % 2_147_483_647;
        state % bound
    };
    for _ in 0..3000 {
        let text: String = (0..next(7)).map(|_| pieces[next(pieces.len())]).collect();
        let output = (0..next(4)).fold(json!(text), |inner, _| match next(4) {
            0 => json!([inner]),
            1 => json!(inner.to_string()),
            _ => json!({keys[next(keys.len())]: inner, keys[next(keys.len())]: pieces[next(pieces.len())]}),
        });
        let (input, accepted) = (json!({"text": pieces[next(pieces.len())]}), Reply::completed(json!(text)));
        read("add_item", &input, &Reply::completed(output), Some((&input, &accepted)));
        assert_ne!(
            read("add_item", &input, &Reply::ended(Status::Threw, &text), None).claim,
            Claim::Success,
            "{text}"
        );
    }
}

#[test]
fn a_turned_flag_with_a_reason_refuses_whatever_its_name() {
    let claim = |tool, accepted: Value, output: Value| {
        let accepted = Reply::completed(accepted);
        read(tool, &json!({}), &Reply::completed(output), Some((&json!({}), &accepted))).claim
    };
    let (done, failed) = (json!({"erfolg": true, "teile": []}), json!({"erfolg": false, "fehler": "Feld x"}));
    assert_eq!(claim("get_parts", done, failed), Claim::Refusal);
    let nested = json!({"outcome": {"ok": false, "problem": {"code": "E4"}}, "meta": {}});
    assert_eq!(claim("get_parts", json!({"outcome": {"ok": true}}), nested.clone()), Claim::Refusal);
    assert_all("get_parts", Claim::Unclear, json!([nested]));
    let (open, shut) = (json!({"offen": true, "ort": "Ulm"}), json!({"offen": false, "ort": "Ulm"}));
    assert_ne!(claim("get_shop", open, shut), Claim::Refusal);
}
