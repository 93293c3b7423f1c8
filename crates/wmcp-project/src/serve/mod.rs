//! Serves a folder or an embedded demo on loopback.

mod refunds;
mod site;

use std::io;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use include_dir::{Dir, include_dir};
use tokio::task::JoinHandle;

pub use self::site::Files;

pub static DEMOS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../demo");
/// The targets that are built in, such as `demo:shop`.
pub fn demos() -> impl Iterator<Item = String> {
    DEMOS.dirs().map(|folder| format!("demo:{}", folder.path().display()))
}

/// Stops when it is dropped.
pub struct Server {
    pub origin: String,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(files: Files) -> io::Result<Self> {
        let server = wmcp_http::Server::on_loopback(0).await?;
        let origin = server.origin();
        let has_ledger = matches!(&files, Files::Embedded(demo) if demo.path() == Path::new("refunds"));
        let mut app = Router::new().fallback(site::answer).with_state(Arc::new(files));
        if has_ledger {
            app = app.merge(refunds::routes().map_err(io::Error::other)?);
        }
        let task = tokio::spawn(async move {
            let _ = server.serve(app).await;
        });
        Ok(Self { origin, task })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[cfg(test)]
mod tests {
    use reqwest::{Method, Response, header};

    use super::*;

    async fn served() -> (tempfile::TempDir, Server) {
        let folder = tempfile::tempdir().unwrap();
        for name in [
            "outside.txt",
            "site/index.html",
            "site/.env",
            "site/blog.html",
            "site/blog/a b.html",
            "site/docs/index.html",
        ] {
            crate::files::write(&folder.path().join(name), name).unwrap();
        }
        crate::files::write(&folder.path().join("site/latin.html"), b"caf\xe9").unwrap();
        let files = Files::Folder { root: folder.path().join("site"), entry: "index.html".into() };
        (folder, Server::start(files).await.unwrap())
    }

    async fn ask(server: &Server, method: Method, path: &str) -> Response {
        let client = wmcp_http::direct_client().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        let request = client.request(method, format!("{}{path}", server.origin));
        request.header(header::ACCEPT, "text/html").send().await.unwrap()
    }

    #[tokio::test]
    async fn a_path_gets_its_file_or_the_entry_page() {
        let (_folder, server) = served().await;
        for (method, path, file) in [
            (Method::GET, "/", "site/index.html"),
            (Method::GET, "/docs/", "site/docs/index.html"),
            (Method::GET, "/blog", "site/blog.html"),
            (Method::GET, "/blog/a%20b.html", "site/blog/a b.html"),
            (Method::GET, "/cart/3", "site/index.html"),
            (Method::POST, "/blog.html", "site/blog.html"),
        ] {
            assert_eq!(ask(&server, method, path).await.text().await.unwrap(), file, "{path}");
        }
        assert_eq!(ask(&server, Method::GET, "/docs?a=1").await.headers()[header::LOCATION], "/docs/?a=1");
    }

    #[tokio::test]
    async fn nothing_hidden_or_outside_is_served() {
        let (_folder, server) = served().await;
        for path in ["/.env", "/%2eenv", "/..%2foutside.txt", "/docs%5c..%5c.env", "/missing.js"] {
            assert_eq!(ask(&server, Method::GET, path).await.status(), 404, "{path}");
        }
    }

    #[tokio::test]
    async fn a_file_is_called_utf8_only_if_it_is_and_is_never_cached() {
        let (_folder, server) = served().await;
        for (path, kind) in [("/", "text/html; charset=utf-8"), ("/latin.html", "text/html")] {
            let file = ask(&server, Method::GET, path).await;
            assert_eq!(file.headers()[header::CONTENT_TYPE], kind);
            assert!(!file.headers().contains_key(header::LAST_MODIFIED));
        }
    }
}
