//! A valid file is damaged at random, and must be read or refused with its name. WMCP_FUZZ_ROUNDS makes the search longer.

use std::path::{Path, PathBuf};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::{Value, json};
use wmcp_evals::case_files;
use wmcp_project::login::StateFile;
use wmcp_project::scenarios::Scenarios;
use wmcp_project::{Config, ProjectError, baseline, files};
use wmcp_types::json::child_pointer;

use crate::model::{Project, case};

fn pointers(value: &Value, own: String, found: &mut Vec<String>) {
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    let members = value.as_object().into_iter().flatten().map(|(key, member)| (key.clone(), member));
    for (key, inner) in items.chain(members) {
        pointers(inner, child_pointer(&own, &key), found);
    }
    found.push(own);
}

/// Replaces one part of it with another part or an odd value, or removes a member.
fn damage(document: &mut Value, random: &mut Pcg64) {
    let odd = json!([
        -1,
        0,
        1e308,
        i64::MAX,
        true,
        [],
        {},
        "",
        "é\u{202e}",
        "{{",
        "{{a.}}",
        "{{env.}}",
        "{{nothing}}",
        "(",
        "/*/~",
        "*"
    ]);
    let mut all = Vec::new();
    pointers(document, String::new(), &mut all);
    let other = document.pointer(all.choose(random).unwrap()).unwrap().clone();
    let place = document.pointer_mut(all.choose(random).unwrap()).unwrap();
    match (random.random_range(0..3), place.as_object_mut()) {
        (0, Some(members)) => members.retain(|_, _| random.random_bool(0.7)),
        (1, _) => *place = other,
        _ => *place = odd.as_array().unwrap().choose(random).unwrap().clone(),
    }
}

fn read_or_refused(name: &str, valid: Value, read: impl Fn(&Path) -> Result<(), ProjectError>) {
    let project = Project::with(&[]);
    let attempt = |document: &Value| {
        let text = if name.ends_with(".toml") {
            toml::to_string(document).unwrap_or_default()
        } else {
            document.to_string()
        };
        project.write(name, &text);
        read(&project.0.path().join(name))
    };
    attempt(&valid).unwrap();
    let rounds = std::env::var("WMCP_FUZZ_ROUNDS").map_or(300, |count| count.parse().unwrap());
    let mut refused = 0;
    for seed in 0..rounds {
        let (mut document, mut random) = (valid.clone(), Pcg64::seed_from_u64(seed));
        for _ in 0..=seed % 3 {
            damage(&mut document, &mut random);
        }
        if let Err(error) = attempt(&document) {
            assert!(error.to_string().contains(name), "seed {seed}: {error}");
            refused += 1;
        }
    }
    assert!((1..rounds).contains(&refused), "{refused} were refused");
}

fn setup() -> Value {
    let capture = json!({"id": {"pointer": "/rows/*/id", "having": "Tea", "pattern": "(\\d+)"}, "title": {"unique": "T"}});
    json!([{"goto": "/a"}, {"tool": "list", "capture": capture}, {"click": "#row-{{id}}"}])
}

#[test]
fn settings() {
    let steps = json!([{"goto": "/login"}, {"fill": "#user", "value": "{{env.USER}}"}, {"click": "button"}]);
    let valid = json!({
        "crawl": true,
        "setup": setup(),
        "login": {"steps": steps, "headers": {"X-Key": "{{env.KEY}}"}},
        "users": {"guest": {"storage_state": "guest.json"}},
        "invariants": [{"name": "a", "call": "list", "expect": {"output": {"$not": {"$contains": {"n": {"$lt": 0}}}}}}],
        "tools": {"add": {"rules": {"duplicate-effect": "off"}}},
    });
    read_or_refused("wmcp.toml", valid, |path| Config::load(Some(path)).map(drop));
}

#[test]
fn scenarios() {
    let steps = json!([
        {"stub": "POST /api/*", "status": 422, "body": {"error": "no"}, "times": 1},
        {"follow": "/rows/{{row.id}}"},
        {"check": "add", "input": {"id": "{{row.ids[0]}}"}, "mode": "once", "expect": {"verdict": "HONEST_REFUSAL"}},
        {"call": "list", "expect": {"outputSchema": true, "output": {"$pattern": "(?i)^{{row.id}}"}}},
        {"click": "a", "nth": 2, "times": 2},
    ]);
    let before = json!([{"call": "add", "capture": {"row": "/row"}}]);
    let valid =
        json!({"target": "demo:shop", "beforeEach": before, "tests": [{"name": "a", "steps": steps}]});
    read_or_refused("a.test.json", valid, |path| {
        Scenarios { paths: vec![path.into()], target: Some("demo:shop".into()) }
            .read(&Config::default())
            .map(drop)
    });
}

#[test]
fn eval_cases() {
    let add = json!({"functionName": "add", "arguments": {"id": "{{id}}"}, "capture": {"made": "/id"}});
    let mut valid = case("Add {{title}}", json!([{"unordered": [add]}]));
    valid["setup"] = serde_json::from_str(&setup().to_string().replace("tool", "functionName")).unwrap();
    valid["gradedBy"] = "state".into();
    valid["assertions"] =
        json!([{"type": "call", "functionName": "list", "expect": {"output": {"$contains": "{{made}}"}}}]);
    read_or_refused("evals.json", json!([valid]), |path| {
        case_files::read_cases(&[PathBuf::from(path)]).map(drop)
    });
}

#[test]
fn steps_logins_and_baselines() {
    read_or_refused("steps.json", setup(), |path| files::read_steps(path).map(drop));

    let origin = json!({"origin": "http://a.test", "localStorage": [{"name": "a", "value": "b"}]});
    let state = json!({"cookies": [{"name": "a", "value": "b", "domain": "a.test"}], "origins": [origin], "headers": {"A": "b"}});
    read_or_refused("state.json", state, |path| StateFile::read(path).map(drop));

    let audit: Value = serde_json::from_str(include_str!("../released/outputs/audit.json")).unwrap();
    let saved =
        wmcp_verify::audit::Baseline::of(&serde_json::from_value(audit["output"].clone()).unwrap()).to_text();
    read_or_refused("known.json", serde_json::from_str(&saved).unwrap(), |path| {
        baseline::read(path).map(drop)
    });
}

#[test]
fn settings_and_files_past_their_limits_are_refused() {
    let invariant = "[[invariants]]\nname = 'a'\ncall = 'b'\nexpect = {claim = 'success'}\n";
    let login = format!("[login]\nsteps = [{}]", "{goto = '/'},".repeat(101));
    for settings in [invariant.repeat(101), login] {
        Project::with(&[("wmcp.toml", json!(settings))])
            .run("list demo:shop", &[])
            .assert_error(&["101", "limit is 100"]);
    }

    let project = Project::with(&[]);
    std::fs::File::create(project.0.path().join("huge.json")).unwrap().set_len((256 << 20) + 1).unwrap();
    project.run("lint huge.json", &[]).assert_error(&["huge.json", "256 MiB"]);
}
