//! Replay commands for PowerShell. Those for a POSIX shell are run by the tests of each finding.

use serde_json::{Value, json};

use crate::support::{command, run, shell_with};

const SETUP: &str = r#"{"tool": "echo", "input": {"sizes[]": [1]}}"#;

fn awkward_input() -> Value {
    json!({"text": "it's ’; $(exit 9) `x` \"q r\" \\ é 🍵"})
}

#[test]
fn the_input_and_the_setup_share_standard_input() {
    let call = command(&["call", "standards.html?relayed", "echo", "@-", "--setup", "-", "--json"]);
    let piped = format!("\u{feff}{}\r\n{SETUP}\r\n", awkward_input());
    assert_eq!(run(call, &piped).json()["output"], awkward_input());
}

#[test]
fn json_that_lost_its_quotes_is_put_down_to_powershell() {
    let mut call = command(&["call", "demo:shop", "get_cart", "{sku:TEA-101}"]);
    call.env("WMCP_SHELL", "powershell");
    run(call, "").assert_error(&["PowerShell drops the double quotes", "@-"]);
}

#[test]
#[cfg_attr(not(windows), ignore = "needs PowerShell")]
fn powershell_runs_a_replay() {
    let input = awkward_input().to_string();
    let mut check =
        command(&["check", "standards.html?relayed", "--tool", "echo", "--mode", "once", "--json"]);
    check
        .args(["--input", &input, "--setup", "-", "--header", "X-Key: it's a secret"])
        .env("WMCP_SHELL", "powershell");
    let replay = run(check, SETUP).json()["replay"].as_str().unwrap().to_owned();

    for program in if cfg!(windows) { &["powershell", "pwsh"][..] } else { &["pwsh"] } {
        let mut powershell =
            shell_with(program, &["-NoProfile", "-Command", "Invoke-Expression $env:REPLAY"]);
        powershell.env("REPLAY", format!("{replay} --json")).env("WMCP_HEADER_X_KEY", "it's a secret");
        assert_eq!(run(powershell, "").json()["input"], awkward_input(), "{program}: {replay}");
    }
}
