//! Follows `docs/tutorial.md` on a copy of its app.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::support::{run, shell};

/// A process that prints its address, and serves until this is dropped.
struct Serving(Child);

impl Serving {
    fn start(mut command: Command) -> (Self, String) {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next();
        (Self(child), address.expect("it prints its address").unwrap())
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        crate::os::stop(&mut self.0);
    }
}

struct Reader {
    folder: PathBuf,
    /// The `export` lines so far.
    exports: String,
    /// What the latest command printed.
    printed: String,
    /// What `public/tools.js` held before the diff that is in force.
    unchanged: Option<String>,
    exit_codes: Vec<i32>,
}

impl Reader {
    fn take(&mut self, language: &str, text: &str) {
        let tools = self.folder.join("public/tools.js");
        match (language, text.strip_prefix("# ").and_then(|rest| rest.lines().next())) {
            ("toml" | "yaml", Some(name)) => std::fs::write(self.folder.join(name), text).unwrap(),
            ("diff", _) => {
                let side =
                    |mark: char| text.lines().filter_map(|line| line.strip_prefix(mark)).collect::<String>();
                let before = std::fs::read_to_string(&tools).unwrap();
                assert!(before.contains(&side('-')), "{text}");
                std::fs::write(&tools, before.replace(&side('-'), &side('+'))).unwrap();
                self.unchanged = Some(before);
            }
            ("sh", _) => {
                for line in text.lines().filter(|line| !line.starts_with("cd ") && !line.starts_with("node "))
                {
                    self.run(line);
                }
                if let Some(before) = self.unchanged.take() {
                    std::fs::write(&tools, before).unwrap();
                }
            }
            ("text", _) => {
                for line in text.lines() {
                    assert!(self.printed.contains(line), "`{line}` is not in: {}", self.printed);
                }
            }
            _ => {}
        }
    }

    fn run(&mut self, line: &str) {
        if line.starts_with("export ") {
            return self.exports += &format!("{line}\n");
        }
        let serves = line.starts_with("wmcp ui");
        let mut command = shell(&format!("{}{}{line}", self.exports, if serves { "exec " } else { "" }));
        command.current_dir(&self.folder);
        if serves {
            return assert!(Serving::start(command).1.contains("token="));
        }
        let ran = run(command, "");
        self.printed = ran.stdout + &ran.stderr;
        let expected = line.split_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
        assert_eq!(ran.code, expected, "{line}\n{}", self.printed);
        assert!(!self.printed.contains("analytical-engine"), "{line}");
        self.exit_codes.push(ran.code);
    }
}

#[test]
fn the_tutorial_ends_in_a_gate_that_fails_in_three_ways() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let copy = tempfile::tempdir().unwrap();
    let copied = Command::new("cp").arg("-R").arg(root.join("examples/notes")).arg(copy.path()).status();
    assert!(copied.unwrap().success());
    let folder = copy.path().join("notes");
    let mut node = Command::new("node");
    node.arg("server.mjs").current_dir(&folder).env("PORT", "0");
    let (_server, address) = Serving::start(node);

    let tutorial = std::fs::read_to_string(root.join("docs/tutorial.md")).unwrap();
    let tutorial = tutorial.replace("localhost:3000", address.trim_start_matches("http://"));
    let mut reader = Reader {
        folder,
        exports: String::new(),
        printed: String::new(),
        unchanged: None,
        exit_codes: Vec::new(),
    };
    for block in tutorial.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        reader.take(language, text);
    }
    assert_eq!(reader.exit_codes, [0, 1, 0, 0, 0, 1, 2, 2]);
}
