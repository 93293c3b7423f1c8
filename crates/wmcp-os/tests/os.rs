//! What each system must do alike.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use wmcp_os::process::Tree;
use wmcp_os::{files, paths, socket};

#[test]
fn a_lock_is_seen_by_others_and_lets_them_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("record");
    let mut held = File::create(&path).unwrap();
    let is_free = || files::is_free(&File::open(&path).unwrap());

    files::lock(&held).unwrap();
    held.write_all(b"text").unwrap();
    assert!(!is_free());
    assert_eq!(std::fs::read(&path).unwrap(), b"text");

    files::unlock(&held).unwrap();
    assert!(is_free());
}

#[test]
fn a_real_path_is_plain_and_a_private_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("é").join("file");
    for text in ["old", "new"] {
        wmcp_os::disk::replace_private(&path, text.as_bytes()).unwrap();
    }

    let name = paths::portable(paths::real(&path).unwrap());
    assert!(name.ends_with("/é/file") && !name.contains(['?', '\\']), "{name}");
    assert_eq!(std::fs::read_to_string(name).unwrap(), "new");
}

#[tokio::test]
async fn a_listener_answers_clients_that_come_at_once() {
    let listener = socket::Listener::open().unwrap();
    let echo = async {
        for _ in 0..2 {
            let mut stream = listener.accept().await.unwrap();
            let byte = stream.read_u8().await.unwrap();
            stream.write_u8(byte + 1).await.unwrap();
        }
    };
    let ask = async |byte| {
        let mut stream = socket::connect(listener.address()).await.unwrap();
        stream.write_u8(byte).await.unwrap();
        stream.read_u8().await.unwrap()
    };

    assert_eq!(tokio::join!(ask(1), ask(5), echo), (2, 6, ()));
}

/// This program again, in which the test below plays `part`.
fn playing(part: &str) -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["killing_a_tree", "--nocapture"]).env("WMCP_TEST_PART", part);
    command
}

#[tokio::test]
async fn killing_a_tree_ends_the_grandchildren() {
    match std::env::var("WMCP_TEST_PART").as_deref() {
        Ok("child") => {
            std::io::stdin().read_exact(&mut [0]).unwrap();
            return drop(playing("grandchild").status());
        }
        Ok(_) => {
            println!("started");
            return std::thread::sleep(Duration::from_secs(60));
        }
        Err(_) => {}
    }
    let mut command = tokio::process::Command::from(playing("child"));
    let (mut child, tree) = Tree::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped())).unwrap();
    child.stdin.take().unwrap().write_u8(0).await.unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    while !output.next_line().await.unwrap().unwrap().contains("started") {}

    tree.kill();
    // The pipe closes once both have ended. Left alone, they would report on their test first.
    assert_eq!(output.next_line().await.unwrap(), None);
}

#[cfg(unix)]
#[test]
fn a_file_is_replaced_behind_its_link_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    symlink("file", &link).unwrap();
    wmcp_os::disk::replace(&link, b"first").unwrap();
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o640)).unwrap();
    wmcp_os::disk::replace(&link, b"second").unwrap();

    assert!(link.is_symlink());
    assert_eq!(std::fs::read(&file).unwrap(), b"second");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
