//! `wmcp collect`.

use std::net::SocketAddr;

use clap::Args;
use serde_json::json;
use wmcp_types::Outcome;
use wmcp_types::net::OriginPattern;
use wmcp_types::text::counted;
use wmcp_web::collector::{Collector, CollectorOptions, Event};

use crate::error::CliError;
use crate::flags::{Common, TelemetryFile, socket_address};
use crate::{output, signals};

#[derive(Debug, Args)]
pub struct CollectArgs {
    /// A port on loopback, or an address such as 0.0.0.0:8932
    #[arg(long, alias = "port", default_value = "8932", value_name = "ADDRESS", value_parser = socket_address)]
    pub listen: SocketAddr,
    /// Take records from pages of this origin, such as https://shop.example or *.example.com (repeatable) [default: loopback]
    #[arg(long = "allow-origin", value_name = "ORIGIN", value_delimiter = ',')]
    pub allowed_origins: Vec<OriginPattern>,
    /// The largest request that is read
    #[arg(long, default_value_t = 16_384, value_name = "BYTES")]
    pub max_body: usize,
    /// How many records one address may send in a minute
    #[arg(long, default_value_t = 600, value_name = "RECORDS")]
    pub rate: usize,
    /// Take the sender's address from X-Forwarded-For
    #[arg(long)]
    pub behind_proxy: bool,
    /// Forward each call as a span to this OpenTelemetry collector, such as http://localhost:4318
    #[arg(long, value_name = "URL")]
    pub otlp: Option<url::Url>,
    #[command(flatten)]
    pub file: TelemetryFile,
}

pub async fn run(args: &CollectArgs, common: &Common) -> Result<Outcome, CliError> {
    let telemetry = args.file.open()?;
    let path = telemetry.path().to_owned();
    let options = CollectorOptions {
        address: args.listen,
        origins: args.allowed_origins.clone(),
        max_body: args.max_body,
        rate: args.rate,
        behind_proxy: args.behind_proxy,
        otlp: args.otlp.clone(),
    };
    let collector = Collector::bind(options, telemetry, note_trouble).await?;
    let url = collector.url();
    if common.json {
        output::print_json_line(&json!({"url": url, "telemetryPath": path}));
        output::check()?;
    }
    let from = if args.allowed_origins.is_empty() {
        ", from pages on loopback only (see --allow-origin)"
    } else {
        ""
    };
    output::note(&format!("collecting at {url} into {}{from}\n", path.display()));
    collector.serve(signals::interruption()).await?;
    Ok(Outcome::Passed)
}

fn note_trouble(event: Event) {
    match event {
        Event::NotStored { cause } => output::complain(&cause),
        Event::SpansLost { count, cause } => {
            let spans = counted(count, "span");
            output::warn(&format!(
                "the OTLP collector {cause}, so it lacks {spans}. The database has the calls"
            ));
        }
    }
}
