//! Shell commands that reproduce a result. What a page said is quoted, and secrets are variables.

use wmcp_os::{Part, Shell};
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
    shell: Shell,
}

impl Replay {
    /// `target` as the user named it.
    pub fn new(target: &str, secrets: Secrets) -> Self {
        Self { target: target.into(), secrets, ..Self::default() }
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
        let value = self.shell.word(&[Part::Text(escape_hidden(prefix)), Part::Variable(variable.into())]);
        self.flags.push(format!("{name} {value}"));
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
        self.command("lint", &[], Vec::new(), None, &[])
    }

    /// Makes one call on a clean page, after `setup`.
    pub(crate) fn call(&self, setup: &[Step], step: &Step) -> String {
        let (argument, piped) = self.input_of(step);
        self.command("call", &[&step.tool, &argument], self.calling_flags(step), piped, setup)
    }

    /// Checks one call on a clean page, after `setup`.
    pub(crate) fn check(&self, setup: &[Step], step: &Step, mode: Mode) -> String {
        let mode = if mode == Mode::Once { "once" } else { "retry" };
        let (argument, piped) = self.input_of(step);
        let own =
            format!("--tool={} --input {} --mode {mode}", self.quote(&step.tool), self.quote(&argument));
        self.command("check", &[], [vec![own], self.calling_flags(step)].concat(), piped, setup)
    }

    /// The argument that gives a step's input, and the line that goes to standard input for it.
    fn input_of(&self, step: &Step) -> (String, Option<String>) {
        let json = step.input.to_string();
        let is_passed = self.shell.passes_json_arguments() || !json.contains('"');
        if is_passed { (json, None) } else { ("@-".into(), Some(json)) }
    }

    /// Runs one test, which is given on standard input. It has the site's `setup` in place of any in `wmcp.toml`.
    pub(crate) fn test(&self, setup: &[Step], name: &str, steps: &[ShownStep]) -> String {
        let steps: Vec<ShownStep> =
            setup.iter().cloned().map(ShownStep::from).chain(steps.iter().cloned()).collect();
        let file =
            serde_json::json!({"tests": [{"name": name, "steps": crate::scenario::test_steps(&steps)}]});
        let joint = if self.target.starts_with('-') { '=' } else { ' ' };
        let mut words = vec![format!("--target{joint}{}", self.quote(&self.target))];
        words.extend((!setup.is_empty()).then(|| format!("--setup {}", wmcp_os::files::NULL)));
        words.extend(self.flags.iter().cloned());
        self.shell.pipe_json(&[self.parts(&file.to_string())], &format!("wmcp test - {}", words.join(" ")))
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
            None,
            setup,
        )
    }

    /// `input` is the first line of standard input.
    fn command(
        &self,
        name: &str,
        arguments: &[&str],
        mut flags: Vec<String>,
        input: Option<String>,
        setup: &[Step],
    ) -> String {
        let lines = input.into_iter().chain(setup.iter().map(line_of));
        let lines: Vec<Vec<Part>> = lines.map(|line| self.parts(&line)).collect();
        flags.extend((!setup.is_empty()).then(|| "--setup -".to_owned()));
        flags.extend(self.flags.iter().cloned());
        let positional = || [self.target.as_str()].into_iter().chain(arguments.iter().copied());
        let quoted: Vec<String> = positional().map(|argument| self.quote(argument)).collect();
        let words = if positional().any(|argument| argument.starts_with('-')) {
            [flags, vec![self.quote("--")], quoted].concat()
        } else {
            [quoted, flags].concat()
        };
        self.shell.pipe_json(&lines, &format!("wmcp {name} {}", words.join(" ")))
    }

    fn quote(&self, text: &str) -> String {
        self.shell.word(&self.parts(text))
    }

    /// With a variable for each secret. No NUL is left in escaped text, so one can mark them.
    fn parts(&self, text: &str) -> Vec<Part> {
        let marked = self.secrets.replace(&escape_hidden(text), |variable| format!("\0{variable}\0"));
        let kinds = [Part::Text, Part::Variable].into_iter().cycle();
        marked.split('\0').zip(kinds).map(|(piece, kind)| kind(piece.into())).collect()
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
    use serde_json::json;

    use super::*;

    #[test]
    fn powershell_pipes_the_input_before_the_setup() {
        let replay = Replay { shell: Shell::PowerShell, ..Replay::new("my site/", Secrets::default()) };
        let command =
            replay.call(&[Step::new("start", json!({}))], &Step::new("add", json!({"text": "it's"})));
        assert_eq!(
            command,
            r#"'{"text":"it''s"}', '{"tool":"start","input":{}}' | wmcp call 'my site/' add '@-' --setup -"#
        );
    }

    /// The arguments that a POSIX shell hands to `wmcp`.
    #[cfg(unix)]
    fn arguments(command: &str) -> Vec<String> {
        let script = format!("wmcp() {{ printf '%s\\0' \"$@\"; }}; {command}");
        let output = std::process::Command::new("sh")
            .args(["-c", &script])
            .env("WMCP_URL_TOKEN", "from-the-variable")
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap().split_terminator('\0').map(str::to_owned).collect()
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_passes_the_input_through_unchanged() {
        let input = json!({"text": "it's $(echo no) `x` \"q\" \\ \n \u{1b}[2J \u{202e} é"});
        let command =
            Replay::new("my site/", Secrets::default()).call(&[], &Step::new("-odd", input.clone()));
        let passed = arguments(&command);
        assert_eq!(passed[..4], ["call", "--", "my site/", "-odd"]);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&passed[4]).unwrap(), input);
        assert!(!command.contains(['\u{1b}', '\u{202e}', '\n']));
    }

    #[cfg(unix)]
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
