//! Finds the browser that the user has open. It says in its profile's folder where it can be debugged.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cdp::Connection;
use crate::{BrowserError, BrowserOptions, Channel, transport};

const PORT_FILE: &str = "DevToolsActivePort";
/// The browser asks the person before it accepts a connection.
const CONSENT_DEADLINE: Duration = Duration::from_secs(120);

/// The file has a port on its first line, and a path on its second.
fn endpoint_in(profile: &Path) -> Option<String> {
    let text = wmcp_types::text::decode(&std::fs::read(profile.join(PORT_FILE)).ok()?);
    let mut lines = text.split_whitespace();
    let port: u16 = lines.next()?.parse().ok()?;
    let path = lines.next().filter(|path| path.starts_with('/'))?;
    Some(format!("ws://127.0.0.1:{port}{path}"))
}

/// To the browser of the options' profile, or else to the first of their channel or of any that listens.
pub(crate) async fn connect(options: &BrowserOptions) -> Result<Connection, BrowserError> {
    let profiles: Vec<PathBuf> = match &options.profile {
        Some(profile) => vec![profile.clone()],
        None => Channel::named_or_all(&options.channel)
            .iter()
            .filter_map(|channel| channel.names()?.usual_profile())
            .collect(),
    };
    let looked_in: Vec<String> = profiles.iter().map(|profile| profile.display().to_string()).collect();
    let mut cause = format!("there is no usable {PORT_FILE} in {}", looked_in.join(", "));
    for endpoint in profiles.iter().filter_map(|profile| endpoint_in(profile)) {
        match transport::over_websocket(&endpoint, &[], CONSENT_DEADLINE).await {
            Err(BrowserError::Attach { address, cause: failure }) => {
                // A browser that has ended leaves its file behind. One that said no is not passed over.
                let has_ended = failure.contains("refused");
                cause = format!("{address} did not let wmcp in ({failure})");
                if !has_ended {
                    break;
                }
            }
            connected => return connected,
        }
    }
    Err(BrowserError::NotRunning(cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_file_gives_an_address_on_loopback_or_none() {
        let profile = tempfile::tempdir().unwrap();
        let endpoint = |text: &str| {
            std::fs::write(profile.path().join(PORT_FILE), text).unwrap();
            endpoint_in(profile.path())
        };

        assert_eq!(
            endpoint("9222\r\n/devtools/browser/a\r\n").unwrap(),
            "ws://127.0.0.1:9222/devtools/browser/a"
        );
        for text in ["", "9222", "99999\n/a", "9222\n@elsewhere.test/a"] {
            assert_eq!(endpoint(text), None, "{text}");
        }
    }
}
