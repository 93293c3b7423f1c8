//! `emulate` and `resize_page`.

use wmcp_browser::{Emulation, Throttling, Viewport};

use crate::request::chrome::Emulate;
use crate::tabs::Tab;
use crate::{Answer, RelayError};

/// The presets of Chrome's DevTools.
fn throttling(name: &str) -> Throttling {
    let limited =
        |latency_ms, down, up| Throttling { offline: false, latency_ms, throughput: Some((down, up)) };
    match name {
        "Slow 3G" => limited(2000.0, 50_000.0, 50_000.0),
        "Fast 3G" | "Slow 4G" => limited(562.5, 180_000.0, 84_375.0),
        "Fast 4G" => limited(165.0, 1_012_500.0, 168_750.0),
        _ => Throttling { offline: name == "Offline", ..Throttling::default() },
    }
}

fn viewport(text: &str) -> Option<Viewport> {
    let mut size = text.split(',').next()?.trim().split('x');
    let has = |flag| text.split(',').any(|part| part.trim() == flag);
    Some(Viewport {
        width: size.next()?.parse().ok()?,
        height: size.next()?.parse().ok()?,
        scale: size.next().map_or(Ok(0.0), str::parse).ok()?,
        mobile: has("mobile"),
        touch: has("touch"),
        landscape: has("landscape"),
    })
}

fn location(text: &str) -> Option<(f64, f64)> {
    let (latitude, longitude) = text.split_once([',', 'x'])?;
    latitude.trim().parse().ok().zip(longitude.trim().parse().ok())
}

/// `None` for an empty text.
fn parsed<T>(
    text: &str,
    name: &str,
    example: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<Option<T>, RelayError> {
    if text.is_empty() {
        return Ok(None);
    }
    parse(text).map(Some).ok_or_else(|| RelayError::Arguments(format!("`{name}` must be like {example}")))
}

fn emulations(tab: &Tab, request: Emulate) -> Result<Vec<Emulation>, RelayError> {
    let mut wanted = Vec::new();
    if let Some((width, height)) = request.size {
        let size = Viewport { width: width as u32, height: height as u32, ..Viewport::default() };
        wanted.push(Emulation::Viewport(Some(size)));
    }
    if let Some(text) = &request.viewport {
        wanted.push(Emulation::Viewport(parsed(text, "viewport", "390x844x3,mobile,touch", viewport)?));
    }
    if let Some(text) = &request.geolocation {
        wanted.push(Emulation::Location(parsed(text, "geolocation", "48.85,2.35", location)?));
    }
    if let Some(text) = &request.headers {
        let headers = parsed(text, "extraHttpHeaders", r#"{"X-Name": "value"}"#, |text| {
            serde_json::from_str(text).ok()
        })?;
        wanted.push(Emulation::Headers(headers.unwrap_or_default()));
    }
    wanted.extend(request.network.as_deref().map(throttling).map(Emulation::Network));
    wanted.extend(request.cpu_slowdown.map(Emulation::CpuSlowdown));
    wanted.extend(request.user_agent.map(Emulation::UserAgent));
    for (feature, value) in request.media {
        let media = &mut tab.state().media;
        media.insert(feature.into(), if value == "auto" { String::new() } else { value });
        wanted.push(Emulation::Media(media.clone().into_iter().collect()));
    }
    Ok(wanted)
}

pub(super) async fn apply(tab: &Tab, request: Emulate) -> Result<Answer, RelayError> {
    let wanted = emulations(tab, request)?;
    for emulation in &wanted {
        tab.page.display().emulate(emulation).await?;
    }
    Ok(Answer::text(if wanted.is_empty() { "Nothing was given, so nothing changed." } else { "Applied." }))
}
