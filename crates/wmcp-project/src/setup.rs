//! Turns what the user supplied and `wmcp.toml` into options for the browser and for each target.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use wmcp_browser::{Access, Browser, BrowserOptions, StorageState};
use wmcp_relay::Workshop;
use wmcp_relay::pages::{Handle, Terms};
use wmcp_store::library::{Choice, Marks};
use wmcp_types::Step;
use wmcp_verify::{Replay, Reset, Secrets, Session, SessionOptions, SiteOptions};

use crate::config::Config;
use crate::error::ProjectError;
use crate::files;
use crate::login::{Credentials, Logins, StateFile, parse_header};
use crate::target::Target;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// What the user supplied, before any of it is read.
#[derive(Debug, Clone, Default)]
pub struct SetupOptions {
    /// In place of `wmcp.toml`.
    pub config: Option<PathBuf>,
    /// The folder of custom tools.
    pub library: Option<PathBuf>,
    /// A file of set-up calls, in place of those in `wmcp.toml`.
    pub steps: Option<PathBuf>,
    /// Each like `Name: value`.
    pub headers: Vec<String>,
    pub storage_state: Option<PathBuf>,
    /// One of the users of `wmcp.toml`, in place of that of its `[login]`.
    pub user: Option<String>,
    /// The deadline of one call or navigation.
    pub timeout: Option<Duration>,
    pub wait_for_tools: Duration,
    pub access: Access,
    pub browser: BrowserOptions,
    /// How a command line gives these options again, but for the headers and the set-up calls.
    pub replay: Vec<ReplayFlag>,
}

#[derive(Debug, Clone)]
pub enum ReplayFlag {
    Switch(&'static str),
    Value(&'static str, String),
    /// Its value is `prefix` followed by what `variable` holds.
    Secret {
        flag: &'static str,
        prefix: String,
        variable: String,
    },
}

/// How a tool that the user named is called.
#[derive(Debug, Clone, Copy, Default)]
pub struct CallOptions {
    pub accept_dialogs: bool,
    /// The call of a consequential custom tool is confirmed.
    pub confirmed: bool,
    /// Reset the server first.
    pub reset: bool,
}

/// Everything that the user supplied, read and checked before a browser starts.
pub struct Setup {
    options: SetupOptions,
    pub config: Config,
    pub headers: Vec<(String, String)>,
    /// The one target whose origin gets `headers`, where others may be opened later.
    pub headers_are_for: Option<String>,
    pub state: StorageState,
    pub steps: Vec<Step>,
    pub workshop: Arc<Workshop>,
    /// A project's library that is not used, since the user has not trusted it.
    pub untrusted: Option<PathBuf>,
    /// Is told when a target is opened without the login that one might expect.
    pub warn: fn(&str),
    pub(crate) logins: Logins,
}

impl Setup {
    pub fn read(options: SetupOptions) -> Result<Self, ProjectError> {
        let Choice { library, untrusted } = Choice::make(options.library.as_deref())?;
        let config = Config::load(options.config.as_deref())?;
        let file = options.storage_state.as_deref().map(StateFile::read).transpose()?.unwrap_or_default();
        let given = options.headers.iter().map(|header| parse_header(header));
        let headers = file.headers.into_iter().map(Ok).chain(given).collect::<Result<_, _>>()?;
        if let Some(name) = &options.user {
            config.user(name)?;
        }
        let steps = match &options.steps {
            Some(path) => files::read_steps(path)?,
            None => config.setup.iter().map(with_variables).collect::<Result<_, _>>()?,
        };
        Ok(Self {
            options,
            config,
            headers,
            headers_are_for: None,
            state: file.state,
            steps,
            workshop: Arc::new(Workshop::new(library, Marks::in_home()?, true)),
            untrusted,
            warn: |_| {},
            logins: Logins::default(),
        })
    }

    pub fn options(&self) -> &SetupOptions {
        &self.options
    }

    pub fn browser_options<'t>(&self, targets: impl IntoIterator<Item = &'t Target>) -> BrowserOptions {
        BrowserOptions {
            insecure_origins: targets.into_iter().filter_map(Target::insecure_origin).collect(),
            ..self.options.browser.clone()
        }
    }

    pub fn site_options(&self, target: &Target, call_timeout: Duration) -> Result<SiteOptions, ProjectError> {
        self.site_options_as(target, None, call_timeout)
    }

    /// `user` takes the place of any other login but the headers.
    pub fn site_options_as(
        &self,
        target: &Target,
        user: Option<&str>,
        call_timeout: Duration,
    ) -> Result<SiteOptions, ProjectError> {
        let Credentials { headers, state, login } = self.credentials(target, user)?;
        let reset = self.config.reset_url.as_deref().map(|url| {
            let url = target.url.join(url).map_err(|error| {
                ProjectError::malformed("reset_url", error, "Give a path such as /test/reset, or a whole URL")
            })?;
            Ok::<_, ProjectError>(Reset { url: url.into(), method: self.config.reset_method.clone() })
        });
        let timeout = self.options.timeout;
        Ok(SiteOptions {
            url: target.url.to_string(),
            headers,
            state,
            login,
            load_timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            call_timeout: timeout.unwrap_or(call_timeout),
            wait_for_tools: self.options.wait_for_tools,
            setup: self.steps.clone(),
            reset: reset.transpose()?,
            skipped: self
                .config
                .tools
                .iter()
                .filter(|(_, tool)| tool.skip)
                .map(|(name, _)| name.clone())
                .collect(),
            convention: self.config.convention.clone(),
            ignored: self.config.noise.clone(),
            custom: Some(self.workshop.clone()),
            access: self.options.access,
            ..SiteOptions::default()
        })
    }

    /// Looking at a page must not reset its server.
    pub fn site_options_for_looking(&self, target: &Target) -> Result<SiteOptions, ProjectError> {
        Ok(SiteOptions { reset: None, ..self.site_options(target, DEFAULT_TIMEOUT)? })
    }

    /// The handle, if the target is one.
    pub fn handle(&self, target: &str, calling: CallOptions) -> Option<Handle> {
        let CallOptions { accept_dialogs, confirmed, .. } = calling;
        Handle::named(target, Terms { accept_dialogs, confirmed, ..self.options.terms() })
    }

    /// The set-up calls for an open page, which has had those of `wmcp.toml` already.
    pub fn named_steps(&self) -> Vec<Step> {
        if self.options.steps.is_some() { self.steps.clone() } else { Vec::new() }
    }

    /// A named call resets the server only when it is told to.
    pub fn site_options_for_call(
        &self,
        target: &Target,
        calling: CallOptions,
    ) -> Result<SiteOptions, ProjectError> {
        let site = self.site_options(target, DEFAULT_TIMEOUT)?;
        if calling.reset && site.reset.is_none() {
            return Err(ProjectError::malformed(
                "--reset",
                "there is no URL to call",
                "Set reset_url in wmcp.toml",
            ));
        }
        Ok(SiteOptions { reset: site.reset.filter(|_| calling.reset), confirmed: calling.confirmed, ..site })
    }

    /// What must not appear in a report on `target`.
    pub fn secrets(&self, target: &Target) -> Secrets {
        let mut secrets = Secrets::default();
        for (name, value) in self.headers_for(target) {
            secrets.add_header(&name, &value);
        }
        secrets.add_state(&self.state);
        secrets.add_url(&target.name);
        self.logins.add_secrets(&mut secrets);
        secrets
    }

    /// The flags that a command needs to see `target` as this run does.
    pub fn replay(&self, target: &Target) -> Replay {
        let mut replay = Replay::new(&target.name, self.secrets(target));
        for (name, _) in self.headers_for(target) {
            replay.secret_flag("--header", &format!("{name}: "), &Secrets::variable("HEADER", &name));
        }
        for flag in &self.options.replay {
            match flag {
                ReplayFlag::Switch(flag) => replay.switch(flag),
                ReplayFlag::Value(flag, value) => replay.flag(flag, value),
                ReplayFlag::Secret { flag, prefix, variable } => replay.secret_flag(flag, prefix, variable),
            }
        }
        replay.reset_first(self.config.reset_url.is_some());
        replay
    }

    /// Opens a page for `work`, and closes its browser however that ends.
    pub async fn with_session<T>(
        &self,
        target: &Target,
        site: SiteOptions,
        options: SessionOptions,
        work: impl AsyncFnOnce(&mut Session<'_>) -> Result<T, ProjectError>,
    ) -> Result<T, ProjectError> {
        let browser = Browser::start(self.browser_options([target])).await?;
        let done = async {
            let mut session = Session::open(&browser, site, options).await?;
            let done = work(&mut session).await;
            session.close().await;
            done
        };
        let done = done.await;
        browser.close().await;
        done
    }
}

fn with_variables(step: &Step) -> Result<Step, ProjectError> {
    let filled = wmcp_verify::with_variables(&serde_json::json!(step)).map_err(|variable| {
        ProjectError::malformed(
            "setup",
            format!("the variable {variable} is not set"),
            "Set it in the environment",
        )
    })?;
    Ok(serde_json::from_value(filled).expect("a step reads back from its own JSON"))
}

impl SetupOptions {
    /// What they say to an open page.
    pub fn terms(&self) -> Terms {
        let timeout_ms = self.timeout.map(|timeout| timeout.as_millis() as u64);
        Terms { timeout_ms, library: self.library.clone(), ..Terms::default() }
    }
}
