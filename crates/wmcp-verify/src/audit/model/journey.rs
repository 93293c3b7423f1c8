//! Turns what calls need into the steps that a page takes.

use serde_json::Value;
use wmcp_types::{Capture, Step};

use super::{Model, Place};
use crate::trial::Captures;

pub(in crate::audit) struct Journey<'m> {
    model: &'m Model,
    pub steps: Vec<Step>,
    /// Every record gets a label of its own.
    is_unique: bool,
    /// The route that the page is on, and the record whose page that is.
    at: Option<(usize, Option<usize>)>,
    held: Vec<usize>,
}

impl<'m> Journey<'m> {
    pub fn new(model: &'m Model, is_unique: bool) -> Self {
        Self { model, steps: Vec::new(), is_unique, at: Some((0, None)), held: Vec::new() }
    }

    /// Adds what is still lacking for a call of `tool`.
    pub fn enter(&mut self, place: &Place, tool: &str) {
        for handle in place.bound.iter().chain(&place.handles) {
            if !self.held.contains(handle) {
                self.obtain(*handle, None);
            }
        }
        self.go(place, tool);
        let has_taken = self.steps.windows(place.steps.len().max(1)).any(|taken| taken == place.steps);
        if !has_taken {
            self.steps.extend(place.steps.iter().cloned());
        }
    }

    /// Returns the position of the step.
    pub fn call(&mut self, place: &Place, step: Step) -> usize {
        self.enter(place, &step.tool);
        self.steps.push(step);
        if place.leaves {
            self.at = None;
        }
        self.steps.len() - 1
    }

    /// Makes or finds the record, with `input` in place of its maker's usual one. Returns the position of that call.
    pub fn obtain(&mut self, index: usize, input: Option<&Value>) -> usize {
        let handle = &self.model.handles[index];
        self.held.push(index);
        let usual = handle
            .label()
            .filter(|_| !self.is_unique)
            .and_then(|label| Some((&label.name, label.usual.as_ref()?)));
        let mut first = None;
        for (place, step) in &handle.calls {
            let mut step = input
                .filter(|_| first.is_none())
                .map_or_else(|| step.clone(), |input| step.with_input(input.clone()));
            if let Some((name, value)) = usual {
                step = baked(step, name, value);
            }
            let position = self.call(place, step);
            first.get_or_insert(position);
        }
        if self.at.is_some_and(|(_, bound)| bound == Some(index)) {
            self.at = None;
        }
        first.unwrap_or_default()
    }

    pub fn reload(&mut self) {
        self.steps.push(Step { reload: true, ..Step::blank() });
        let is_lost = |(route, _): &mut (usize, _)| {
            self.model.routes[*route].steps.last().is_some_and(|step| step.goto.is_none())
        };
        self.at.take_if(is_lost);
    }

    fn go(&mut self, place: &Place, tool: &str) {
        let routes = &self.model.routes;
        let here = (place.route, place.bound);
        let has_tool = |(route, _): (usize, _)| {
            route == place.route || routes[route].tools.iter().any(|name| name == tool)
        };
        if self.at == Some(here) || (place.bound.is_none() && self.at.is_some_and(has_tool)) {
            return;
        }
        match place.bound.and_then(|handle| self.model.address_of(handle, place.route)) {
            Some(address) => self.steps.push(Step::going_to(address)),
            None => {
                let way = &routes[place.route].steps;
                if self.at != Some((0, None)) && way.first().is_none_or(|step| step.goto.is_none()) {
                    self.steps.push(Step::going_to(&self.model.home));
                }
                // A record that is held must not be made again under the same name.
                let is_held = |step: &&Step| {
                    let mut earlier = self.steps.iter().flat_map(|earlier| earlier.capture.keys());
                    step.calls() && earlier.any(|name| step.capture.contains_key(name))
                };
                let lacking: Vec<Step> = way.iter().filter(|step| !is_held(step)).cloned().collect();
                self.steps.extend(lacking);
            }
        }
        self.at = Some(here);
    }
}

/// `step` with `value` in place of the capture `name`.
pub(in crate::audit) fn baked(mut step: Step, name: &str, value: &Value) -> Step {
    let mut known = Captures::default();
    known.set(name, value.clone());
    step.capture.remove(name);
    step.input = known.fill(&step.input);
    step.goto = step.goto.map(|address| known.fill_text(&address));
    for capture in step.capture.values_mut() {
        if let Capture::Pick(pick) = capture {
            pick.having = pick.having.as_deref().map(|text| known.fill_text(text));
        }
    }
    step
}
