//! What a report says of the wmcp that made it.

use wmcp_types::{Environment, Phase};

pub fn environment(phases: Vec<Phase>) -> Environment {
    Environment {
        wmcp: env!("CARGO_PKG_VERSION").into(),
        specification: wmcp_types::SPECIFICATION.into(),
        date: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        phases,
        ..Environment::default()
    }
}
