//! How a tab is shown: screenshots, its size, and what it pretends to be.

use std::time::Duration;

use serde_json::{Value, json};

use super::Page;
use crate::BrowserError;
use crate::cdp::text;
use crate::state::Element;

const THUMBNAIL_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default)]
pub struct Screenshot<'a> {
    /// `png`, `jpeg` or `webp`.
    pub format: &'a str,
    pub quality: Option<u8>,
    pub element: Option<Element>,
    pub full_page: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
    /// 0 for the screen's own.
    pub scale: f64,
    pub mobile: bool,
    pub touch: bool,
    pub landscape: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Throttling {
    pub offline: bool,
    pub latency_ms: f64,
    /// Bytes a second, down and up. `None` for no limit.
    pub throughput: Option<(f64, f64)>,
}

/// One thing to pretend. An empty or absent value ends the pretence.
#[derive(Debug, Clone, PartialEq)]
pub enum Emulation {
    Network(Throttling),
    CpuSlowdown(f64),
    /// Latitude and longitude.
    Location(Option<(f64, f64)>),
    UserAgent(String),
    /// All media features at once, such as `prefers-color-scheme`, with their values.
    Media(Vec<(String, String)>),
    Viewport(Option<Viewport>),
    Headers(serde_json::Map<String, Value>),
}

/// What a tab shows, and the device that it shows it on.
#[derive(Clone, Copy)]
pub struct Display<'a> {
    pub(super) page: &'a Page,
}

impl Display<'_> {
    /// A minimised window is not drawn, though its page is visible for all that it knows. That spares a third of a load.
    pub(super) async fn minimize(self, is_minimized: bool) {
        let (page, browser) = (self.page, &self.page.shared.browser);
        let Ok(window) = browser.send("Browser.getWindowForTarget", json!({"targetId": page.id()})).await
        else {
            return;
        };
        let bounds = json!({"windowState": if is_minimized { "minimized" } else { "normal" }});
        let changed = browser
            .send("Browser.setWindowBounds", json!({"windowId": window["windowId"], "bounds": bounds}))
            .await;
        page.state().is_minimized = is_minimized && changed.is_ok();
    }

    /// The image, in base64.
    pub async fn screenshot(self, shot: &Screenshot<'_>) -> Result<String, BrowserError> {
        self.page.check_alive()?;
        let session = &self.page.shared.session;
        let mut params = json!({"format": shot.format, "captureBeyondViewport": shot.full_page});
        if let Some(quality) = shot.quality.filter(|_| shot.format != "png") {
            params["quality"] = quality.into();
        }
        if let Some(element) = &shot.element {
            let [x, y, width, height] = self.page.box_of(element).await?;
            let (left, top) = self.page.corner_of(element).await?;
            let metrics = session.send("Page.getLayoutMetrics", json!({})).await?;
            let scrolled = |field| metrics["cssVisualViewport"][field].as_f64().unwrap_or_default();
            params["clip"] = json!({"x": x + left + scrolled("pageX"), "y": y + top + scrolled("pageY"), "width": width, "height": height, "scale": 1});
        } else if shot.full_page {
            let size = &session.send("Page.getLayoutMetrics", json!({})).await?["cssContentSize"];
            params["clip"] = json!({"x": size["x"], "y": size["y"], "width": size["width"], "height": size["height"], "scale": 1});
        }
        Ok(text(&session.send("Page.captureScreenshot", params).await?, "data").into())
    }

    /// What the tab shows, as a small JPEG in base64. `None` if it cannot be had soon.
    pub async fn thumbnail(self) -> Option<String> {
        if self.page.dialogs().current().is_some() {
            return None;
        }
        let shot = Screenshot { format: "jpeg", quality: Some(60), ..Screenshot::default() };
        tokio::time::timeout(THUMBNAIL_DEADLINE, self.screenshot(&shot)).await.ok()?.ok()
    }

    /// Waits until the page has run what was queued, and drawn it.
    pub async fn await_drawing(self) {
        self.page.tell_frames("twoFrames").await;
    }

    pub async fn bring_to_front(self) -> Result<(), BrowserError> {
        self.page.shared.session.send("Page.bringToFront", json!({})).await.map(drop)
    }

    pub async fn emulate(self, emulation: &Emulation) -> Result<(), BrowserError> {
        self.page.check_alive()?;
        let session = &self.page.shared.session;
        let (method, params) = match emulation {
            Emulation::Network(Throttling { offline, latency_ms, throughput }) => {
                let (down, up) = throughput.unwrap_or((-1.0, -1.0));
                (
                    "Network.emulateNetworkConditions",
                    json!({"offline": offline, "latency": latency_ms, "downloadThroughput": down, "uploadThroughput": up}),
                )
            }
            Emulation::CpuSlowdown(rate) => ("Emulation.setCPUThrottlingRate", json!({"rate": rate})),
            Emulation::Location(None) => ("Emulation.clearGeolocationOverride", json!({})),
            Emulation::Location(Some((latitude, longitude))) => {
                session
                    .send(
                        "Emulation.setGeolocationOverride",
                        json!({"latitude": latitude, "longitude": longitude, "accuracy": 10}),
                    )
                    .await?;
                return self.allow_location().await;
            }
            Emulation::UserAgent(agent) => ("Emulation.setUserAgentOverride", json!({"userAgent": agent})),
            Emulation::Media(features) => {
                let features: Vec<Value> =
                    features.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
                ("Emulation.setEmulatedMedia", json!({"features": features}))
            }
            Emulation::Viewport(viewport) => {
                let Viewport { width, height, scale, mobile, touch, landscape } =
                    viewport.unwrap_or_default();
                session.send("Emulation.setTouchEmulationEnabled", json!({"enabled": touch})).await?;
                let mut metrics =
                    json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": mobile});
                if landscape {
                    metrics["screenOrientation"] = json!({"type": "landscapePrimary", "angle": 90});
                }
                ("Emulation.setDeviceMetricsOverride", metrics)
            }
            Emulation::Headers(headers) => ("Network.setExtraHTTPHeaders", json!({"headers": headers})),
        };
        session.send(method, params).await.map(drop)
    }

    /// Only in a headless browser, where no person can be asked.
    async fn allow_location(self) -> Result<(), BrowserError> {
        let Some(origin) =
            wmcp_types::net::origin_of(&self.page.url()).filter(|_| self.page.shared.is_headless)
        else {
            return Ok(());
        };
        let permission =
            json!({"permission": {"name": "geolocation"}, "setting": "granted", "origin": origin});
        self.page.in_context("Browser.setPermission", permission).await.map(drop)
    }
}
