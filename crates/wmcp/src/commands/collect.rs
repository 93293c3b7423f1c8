//! `wmcp collect`.

use std::sync::Mutex;

use serde_json::json;
use wmcp_http::{Hosts, Server};
use wmcp_store::{Telemetry, places};
use wmcp_types::Outcome;

use super::relay::data_file;
use crate::cli::{CollectArgs, Common};
use crate::collector::{Collector, Forwarder, RateLimit};
use crate::error::CliError;
use crate::output;

pub async fn run(args: &CollectArgs, common: &Common) -> Result<Outcome, CliError> {
    let telemetry = Telemetry::open(&data_file(args.file.telemetry_db.clone(), places::TELEMETRY)?)?;
    let (mut forwarder, queue) = args.otlp.clone().map(Forwarder::new).transpose()?.unzip();
    let unusable =
        |error| CliError::malformed(format!("--listen {}", args.listen), error, "Choose another address");
    // Pages reach it by a public name, through a proxy or at the address of --listen.
    let server = Server::bind(args.listen, Hosts::Any).await.map_err(unusable)?;
    let url = format!("{}/", server.origin());
    if common.json {
        output::print_json_line(&json!({"url": url, "telemetryPath": telemetry.path()}));
    }
    let from = if args.allowed_origins.is_empty() {
        ", from pages on loopback only (see --allow-origin)"
    } else {
        ""
    };
    output::note(&format!("collecting at {url} into {}{from}\n", telemetry.path().display()));
    let collector = Collector {
        origins: args.allowed_origins.clone(),
        max_body: args.max_body,
        behind_proxy: args.behind_proxy,
        limit: Mutex::new(RateLimit::new(args.rate)),
        telemetry: Mutex::new(telemetry),
        forwarder: queue,
    };
    let serve = async {
        match &mut forwarder {
            Some(forwarder) => tokio::select! {
                served = collector.serve(server) => served,
                () = forwarder.run() => Ok(()),
            },
            None => collector.serve(server).await,
        }
    };
    let served = crate::signals::until_signal(serve).await;
    if let Some(forwarder) = &mut forwarder {
        forwarder.flush().await;
    }
    served.transpose().map_err(CliError::Serve)?;
    Ok(Outcome::Passed)
}
