//! Which tools the audit may call, since nobody named them.

use wmcp_types::Tool;
use wmcp_types::net::any_is_remote;

use super::options::AuditOptions;

/// Why the tool is not called, if it is not. `addresses` are the target's, the loaded page's and the tool's frame's.
pub(super) fn objection(tool: &Tool, addresses: [&str; 3], options: &AuditOptions) -> Option<String> {
    if options.settings.get(&tool.name).is_some_and(|settings| settings.skip) {
        return Some("not called: wmcp.toml skips this tool".into());
    }
    let writes = any_is_remote(&addresses) && !tool.annotations.read_only_hint && !options.allow_writes;
    let consequential = tool.annotations.consequential_hint && !options.allow_consequential;
    let reason = match (writes, consequential) {
        (true, true) => {
            "it is consequential and not on loopback; --allow-writes with --allow-consequential calls it"
        }
        (true, false) => "it is not marked read-only and not on loopback; --allow-writes calls it",
        (false, true) => "it is consequential; --allow-consequential calls it",
        (false, false) => return None,
    };
    Some(format!("not called: {reason}"))
}
