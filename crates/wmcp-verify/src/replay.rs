//! Shell commands that reproduce a result. What a page said is quoted, and secrets are variables.

use wmcp_types::text::escape_hidden;
use wmcp_types::{Mode, ShownStep, Step};

use crate::check::{CheckOptions, Observer};
use crate::secrets::Secrets;

/// What every command for one target shares.
#[derive(Debug, Clone, Default)]
pub struct Replay {
    target: String,
    /// Ready for the shell.
    flags: Vec<String>,
    secrets: Secrets,
    resets: bool,
}

impl Replay {
    /// `target` as the user named it.
    pub fn new(target: &str, secrets: Secrets) -> Self {
        Self { target: target.into(), flags: Vec::new(), secrets, resets: false }
    }

    /// The same commands for another page.
    pub fn at(&self, target: &str) -> Self {
        Self { target: target.into(), ..self.clone() }
    }

    pub fn switch(&mut self, name: &str) {
        self.flags.push(name.into());
    }

    pub fn flag(&mut self, name: &str, value: &str) {
        let joint = if value.starts_with('-') { '=' } else { ' ' };
        self.flags.push(format!("{name}{joint}{}", self.quote(value)));
    }

    /// A flag whose value is `prefix` followed by what the variable holds.
    pub fn secret_flag(&mut self, name: &str, prefix: &str, variable: &str) {
        let prefix = if prefix.is_empty() { String::new() } else { self.quote(prefix) };
        self.flags.push(format!("{name} {prefix}\"${variable}\""));
    }

    /// Ready for the shell, each after a space.
    pub fn flags(&self) -> String {
        self.flags.iter().map(|flag| format!(" {flag}")).collect()
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn secrets_mut(&mut self) -> &mut Secrets {
        &mut self.secrets
    }

    /// Whether every call starts with a reset of the server.
    pub fn reset_first(&mut self, resets: bool) {
        self.resets = resets;
    }

    /// Lints the target, which is a file.
    pub fn lint(&self) -> String {
        self.command("lint", &[], Vec::new(), &[])
    }

    /// Makes one call on a clean page, after `setup`.
    pub(crate) fn call(&self, setup: &[Step], step: &Step) -> String {
        self.command("call", &[&step.tool, &step.input.to_string()], self.calling_flags(step), setup)
    }

    /// Checks one call on a clean page, after `setup`.
    pub(crate) fn check(&self, setup: &[Step], step: &Step, mode: Mode) -> String {
        let mode = if mode == Mode::Once { "once" } else { "retry" };
        let own = format!(
            "--tool={} --input {} --mode {mode}",
            self.quote(&step.tool),
            self.quote(&step.input.to_string())
        );
        self.command("check", &[], [vec![own], self.calling_flags(step)].concat(), setup)
    }

    /// Runs one test, which is given on standard input. It has the site's `setup` in place of any in `wmcp.toml`.
    pub(crate) fn test(&self, setup: &[Step], name: &str, steps: &[ShownStep]) -> String {
        let steps: Vec<ShownStep> =
            setup.iter().cloned().map(ShownStep::from).chain(steps.iter().cloned()).collect();
        let file =
            serde_json::json!({"tests": [{"name": name, "steps": crate::scenario::test_steps(&steps)}]});
        let joint = if self.target.starts_with('-') { '=' } else { ' ' };
        let mut words = vec![format!("--target{joint}{}", self.quote(&self.target))];
        words.extend((!setup.is_empty()).then(|| "--setup /dev/null".to_owned()));
        words.extend(self.flags.iter().cloned());
        format!("printf '%s\\n' {} | wmcp test - {}", self.quote(&file.to_string()), words.join(" "))
    }

    /// The command for a check with these options. `module` is the file of its observer, if it has one.
    pub fn of_check(&self, setup: &[Step], options: &CheckOptions, module: Option<&str>) -> String {
        let mut replay = self.clone();
        match (&options.observer, module) {
            (Observer::Watches(watches), _) => {
                for watch in watches {
                    replay.flag("--watch", &watch.to_string());
                }
            }
            (Observer::Module { expectation, .. }, Some(file)) => {
                replay.flag("--observe", file);
                replay.flag("--expect", &format!("{expectation:?}").to_lowercase());
            }
            _ => {}
        }
        for selector in &options.clicks {
            replay.flag("--click", selector);
        }
        let wait = format!("--settle-ms {}", options.extra_wait.as_millis());
        let switches = [
            ("--drop-ack", options.drop_ack),
            ("--dialogs accept", options.accept_dialogs),
            (&wait, !options.extra_wait.is_zero()),
        ];
        for (switch, _) in switches.into_iter().filter(|(_, is_on)| *is_on) {
            replay.switch(switch);
        }
        replay.check(setup, &options.step, options.mode)
    }

    fn calling_flags(&self, step: &Step) -> Vec<String> {
        let mut flags: Vec<String> = [(step.submit, "--submit"), (self.resets, "--reset")]
            .into_iter()
            .filter(|(set, _)| *set)
            .map(|(_, flag)| flag.to_owned())
            .collect();
        flags.extend(step.frame.iter().map(|frame| format!("--frame {}", self.quote(frame))));
        flags
    }

    /// Runs the audit again for one tool, or for all. It makes no call that the consent rules forbid.
    pub(crate) fn audit(&self, tool: Option<&str>, only: Option<&str>, setup: &[Step]) -> String {
        let tool = tool.map(|tool| format!("--tool={}", self.quote(tool)));
        self.command(
            "audit",
            &[],
            tool.into_iter().chain(only.map(|only| format!("--only {only}"))).collect(),
            setup,
        )
    }

    fn command(&self, name: &str, arguments: &[&str], mut flags: Vec<String>, setup: &[Step]) -> String {
        let lines: Vec<String> = setup.iter().map(|step| self.quote(&line_of(step))).collect();
        let piped =
            if lines.is_empty() { String::new() } else { format!("printf '%s\\n' {} | ", lines.join(" ")) };
        flags.extend((!lines.is_empty()).then(|| "--setup -".to_owned()));
        flags.extend(self.flags.iter().cloned());
        let positional = || [self.target.as_str()].into_iter().chain(arguments.iter().copied());
        let quoted: Vec<String> = positional().map(|argument| self.quote(argument)).collect();
        let words = if positional().any(|argument| argument.starts_with('-')) {
            [flags, vec!["--".into()], quoted].concat()
        } else {
            [quoted, flags].concat()
        };
        format!("{piped}wmcp {name} {}", words.join(" "))
    }

    fn quote(&self, text: &str) -> String {
        let escaped = escape_hidden(text).replace('\'', r"'\''");
        let quoted = self.secrets.replace(&escaped, |variable| format!("'\"${variable}\"'"));
        let is_plain = !quoted.is_empty()
            && quoted
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "_-./:,+@".contains(character));
        if is_plain { quoted } else { format!("'{quoted}'") }
    }
}

/// A step that makes no call needs no input.
fn line_of(step: &Step) -> String {
    let mut line = serde_json::json!(step);
    if let Some(fields) = line.as_object_mut().filter(|_| !step.calls()) {
        fields.shift_remove("input");
    }
    line.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The arguments that a shell hands to `wmcp`.
    fn arguments(command: &str) -> Vec<String> {
        let script = format!("wmcp() {{ printf '%s\\0' \"$@\"; }}; {command}");
        let output = std::process::Command::new("sh")
            .args(["-c", &script])
            .env("WMCP_URL_TOKEN", "from-the-variable")
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap().split_terminator('\0').map(str::to_owned).collect()
    }

    #[test]
    fn a_shell_passes_the_input_through_unchanged() {
        let input = json!({"text": "it's $(echo no) `x` \"q\" \\ \n \u{1b}[2J \u{202e} é"});
        let command =
            Replay::new("my site/", Secrets::default()).call(&[], &Step::new("-odd", input.clone()));
        let passed = arguments(&command);
        assert_eq!(passed[..4], ["call", "--", "my site/", "-odd"]);
        assert_eq!(serde_json::from_str::<Value>(&passed[4]).unwrap(), input);
        assert!(!command.contains(['\u{1b}', '\u{202e}', '\n']));
    }

    #[test]
    fn a_variable_stands_in_for_a_secret() {
        let target = "localhost:3000/?token=abcdef123";
        let mut secrets = Secrets::default();
        secrets.add_url(target);
        let command = Replay::new(target, secrets).audit(None, None, &[]);
        assert!(!command.contains("abcdef123"));
        assert_eq!(arguments(&command)[1], "localhost:3000/?token=from-the-variable");
    }
}
