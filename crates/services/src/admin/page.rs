//! The page's files, which are in the binary.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;

/// Only its own files run, and no other site can frame it.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html", include_str!("../../page/index.html")),
    ("/style.css", "text/css", include_str!("../../page/style.css")),
    ("/main.js", "text/javascript", include_str!("../../page/main.js")),
    ("/api.js", "text/javascript", include_str!("../../page/api.js")),
    ("/charts.js", "text/javascript", include_str!("../../page/charts.js")),
    ("/commands.js", "text/javascript", include_str!("../../page/commands.js")),
    ("/lists.js", "text/javascript", include_str!("../../page/lists.js")),
];

pub(super) fn add_to(router: Router) -> Router {
    FILES.into_iter().fold(router, |router, (path, kind, text)| {
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(
            path,
            get(async move || ([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], headers, text)),
        )
    })
}
