//! Released items that have a newer form. wmcp's own code uses that one.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
pub use wmcp_types::recording::{Background, Cookie, Fact, FrameSnapshot, Observed, Request, Snapshot};
use wmcp_types::{Reply, Spec};

use crate::{
    Accessible, BrowserError, ConsoleMessage, Element, Emulation, ForeignCall, History, LiveTool, Matches,
    Moment, NetworkRecord, OpenDialog, Page, Screenshot, StorageState, ToolEvent,
};

/// Each of these forwards to one of the page's handles.
impl Page {
    pub async fn discover(&self, scope: Option<&str>) -> Result<Value, BrowserError> {
        self.custom_tools().discover(scope).await.map(|discovery| json!(discovery))
    }

    pub async fn check_body(&self, body: &str) -> Result<(), BrowserError> {
        self.custom_tools().check_body(body).await
    }

    pub async fn add_custom(&self, origin: &str, spec: &Spec, body: &str) -> Result<LiveTool, BrowserError> {
        self.custom_tools().add(origin, spec, body).await
    }

    pub async fn remove_custom(&self, name: &str) -> Result<(), BrowserError> {
        self.custom_tools().remove(name).await
    }

    pub fn withhold_custom(&self, origin: &str, name: &str, withheld: bool) -> bool {
        self.custom_tools().withhold(origin, name, withheld)
    }

    pub fn report_call(&self, tool: &LiveTool, input: &Value, reply: &Reply) {
        self.custom_tools().report_call(tool, input, reply)
    }

    pub fn dialog(&self) -> Option<OpenDialog> {
        self.dialogs().current()
    }

    pub async fn next_dialog(&self) -> OpenDialog {
        self.dialogs().next().await
    }

    pub async fn answer_dialog(&self, accept: bool, prompt: Option<&str>) -> Result<bool, BrowserError> {
        self.dialogs().answer(accept, prompt).await
    }

    pub fn hold_dialogs(&self, hold: bool) {
        self.dialogs().hold(hold)
    }

    pub async fn screenshot(&self, shot: &Screenshot<'_>) -> Result<String, BrowserError> {
        self.display().screenshot(shot).await
    }

    pub async fn picture(&self) -> Option<String> {
        self.display().thumbnail().await
    }

    pub async fn emulate(&self, emulation: &Emulation) -> Result<(), BrowserError> {
        self.display().emulate(emulation).await
    }

    pub async fn bring_to_front(&self) -> Result<(), BrowserError> {
        self.display().bring_to_front().await
    }

    pub async fn await_drawing(&self) {
        self.display().await_drawing().await
    }

    pub async fn find(&self, selector: &str) -> Result<Option<Element>, BrowserError> {
        self.dom().find(selector).await
    }

    pub async fn matches(&self, selector: &str, everywhere: bool) -> Result<Matches, BrowserError> {
        self.dom().matches(selector, everywhere).await
    }

    pub async fn read_elements(&self, selector: &str) -> Result<Vec<Value>, BrowserError> {
        self.dom().read_elements(selector).await
    }

    pub async fn selector_at(&self, point: (f64, f64)) -> Option<String> {
        self.dom().selector_at(point).await
    }

    pub async fn accessibility(&self, verbose: bool) -> Result<Vec<Accessible>, BrowserError> {
        self.dom().accessibility(verbose).await
    }

    pub async fn offered_values(&self) -> Vec<(String, String)> {
        self.dom().offered_values().await
    }

    pub async fn wait_for_text(
        &self,
        texts: &[String],
        only_visible: bool,
        timeout: Duration,
    ) -> Result<Option<String>, BrowserError> {
        self.dom().wait_for_text(texts, only_visible, timeout).await
    }

    pub async fn drop_next_ack(
        &self,
        is_write: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Result<(), BrowserError> {
        self.faults().drop_next_ack(is_write).await
    }

    pub fn keep_acks(&self) {
        self.faults().keep_acks()
    }

    pub fn take_foreign_calls(&self) -> Vec<ForeignCall> {
        self.foreign_calls().take()
    }

    pub fn has_foreign_calls(&self) -> bool {
        !self.foreign_calls().is_empty()
    }

    pub fn cancel_foreign_call(&self, id: &str) {
        self.foreign_calls().cancel(id)
    }

    pub async fn traverse(&self, way: History, timeout: Duration) -> Result<(), BrowserError> {
        self.history().traverse(way, timeout).await
    }

    pub async fn go_back(&self) -> Result<(), BrowserError> {
        self.history().go_back().await
    }

    pub async fn route(&self, url: &str) -> Result<(), BrowserError> {
        self.history().route(url).await
    }

    pub async fn objects_to_leaving(&self) -> bool {
        self.history().objects_to_leaving().await
    }

    pub async fn click(&self, selector: &str) -> Result<(), BrowserError> {
        self.input().click_selector(selector).await
    }

    pub async fn click_element(&self, element: &Element, times: u8) -> Result<(), BrowserError> {
        self.input().click(element, times).await
    }

    pub async fn click_at(&self, point: (f64, f64), times: u8) -> Result<(), BrowserError> {
        self.input().click_at(point, times).await
    }

    pub async fn scroll_at(&self, point: (f64, f64), down: f64) -> Result<(), BrowserError> {
        self.input().scroll_at(point, down).await
    }

    pub async fn hover(&self, element: &Element) -> Result<(), BrowserError> {
        self.input().hover(element).await
    }

    pub async fn drag(&self, from: &Element, to: &Element) -> Result<(), BrowserError> {
        self.input().drag(from, to).await
    }

    pub async fn fill(&self, element: &Element, value: &str) -> Result<(), BrowserError> {
        self.input().fill(element, value).await
    }

    pub async fn type_text(&self, text: &str) -> Result<(), BrowserError> {
        self.input().type_text(text).await
    }

    pub async fn press(&self, combination: &str) -> Result<(), BrowserError> {
        self.input().press(combination).await
    }

    pub async fn upload(&self, element: &Element, files: &[PathBuf]) -> Result<(), BrowserError> {
        self.input().upload(element, files).await
    }

    pub async fn evaluate(&self, expression: &str, deadline: Duration) -> Result<Value, BrowserError> {
        self.javascript().evaluate(expression, deadline).await
    }

    pub async fn call_function(
        &self,
        function: &str,
        elements: &[Element],
        deadline: Duration,
    ) -> Result<Value, BrowserError> {
        self.javascript().call_function(function, elements, deadline).await
    }

    pub async fn read_url(&self, url: &str) -> Result<(u16, String), BrowserError> {
        self.javascript().fetch(url).await
    }

    pub async fn add_script(&self, source: &str) -> Result<String, BrowserError> {
        self.javascript().add_init_script(source).await
    }

    pub async fn add_legacy_adapter(&self) -> Result<String, BrowserError> {
        self.javascript().add_legacy_adapter().await
    }

    pub fn remove_script(&self, id: &str) {
        self.javascript().remove_init_script(id)
    }

    pub fn console(&self) -> Vec<ConsoleMessage> {
        self.logs().console()
    }

    pub fn network(&self) -> Vec<NetworkRecord> {
        self.logs().network()
    }

    pub async fn body(&self, id: u64, of_response: bool) -> Option<Vec<u8>> {
        if of_response { self.logs().response_body(id).await } else { self.logs().request_body(id).await }
    }

    pub async fn export_state(&self) -> Result<StorageState, BrowserError> {
        self.storage().export().await
    }

    pub async fn present_state(&self) -> Result<StorageState, BrowserError> {
        self.storage().current().await
    }

    pub async fn wipe(&self) -> bool {
        self.storage().wipe().await
    }

    pub fn moment(&self) -> Moment {
        self.timeline().now()
    }

    pub fn arrival(&self) -> Moment {
        self.timeline().arrival()
    }

    pub fn errors_since(&self, since: Moment) -> Vec<String> {
        self.timeline().errors_since(since)
    }

    pub fn tool_events_since(&self, since: Moment) -> Vec<ToolEvent> {
        self.timeline().tool_events_since(since)
    }

    pub fn has_written_since(&self, since: Moment) -> bool {
        self.timeline().has_written_since(since)
    }

    pub fn has_used_server(&self) -> bool {
        self.timeline().has_used_server()
    }

    pub fn forget_earlier_pages(&self) {
        self.timeline().forget_earlier_pages()
    }
}
