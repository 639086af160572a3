//! Every path of the API, with its methods and the right that it needs.

use futures_util::future::BoxFuture;
use hyper::{Method, StatusCode};

use super::reply::{Failure, Reply};
use super::{
    Request, admin, checkpoint, console, explain, influx, read, rejects, scrape, search, shell, status, tail, users,
    write,
};
use crate::serve::access::Right::{self, Admin, Read, Write};
use Extent::{NamedTable, OwnTables};

type Handler = fn(Request) -> BoxFuture<'static, Result<Reply, Failure>>;

pub struct Route {
    methods: &'static [Method],
    pub path: &'static str,
    pub needs: Option<Right>,
    pub extent: Extent,
    pub handler: Handler,
}

/// The tables on which a route needs its right.
#[derive(Clone, Copy)]
pub enum Extent {
    AllTables,
    /// That of the URL's `table` parameter.
    NamedTable,
    /// Any. The handler keeps the caller to those on which it has the right.
    OwnTables,
}

const GET: &[Method] = &[Method::GET, Method::HEAD];
const POST: &[Method] = &[Method::POST];
const GET_OR_POST: &[Method] = &[Method::GET, Method::HEAD, Method::POST];

const fn route(methods: &'static [Method], path: &'static str, needs: Option<Right>, handler: Handler) -> Route {
    Route { methods, path, needs, extent: Extent::AllTables, handler }
}

impl Route {
    const fn on(self, extent: Extent) -> Route {
        Route { extent, ..self }
    }
}

static ROUTES: &[Route] = &[
    route(GET, "/api/v1/latest", Some(Read), |request| Box::pin(read::latest(request))).on(NamedTable),
    route(GET, "/api/v1/range", Some(Read), |request| Box::pin(read::range(request))).on(NamedTable),
    route(GET, "/api/v1/series", Some(Read), |request| Box::pin(read::series(request))).on(NamedTable),
    route(GET, "/api/v1/gaps", Some(Read), |request| Box::pin(read::gaps(request))).on(NamedTable),
    route(GET, "/api/v1/tail", Some(Read), |request| Box::pin(tail::follow(request))).on(NamedTable),
    route(GET, "/api/v1/search", Some(Read), |request| Box::pin(search::series(request))).on(NamedTable),
    route(GET, "/api/v1/tree", Some(Read), |request| Box::pin(search::tree(request))).on(NamedTable),
    route(POST, "/api/v1/explain", Some(Read), |request| Box::pin(explain::explain(request))),
    // The right that it needs depends on its statements.
    route(GET_OR_POST, "/query", None, |request| Box::pin(influx::query(request))),
    // The rights that it needs depend on its command.
    route(POST, "/api/v1/shell", None, |request| Box::pin(shell::run(request))),
    route(POST, "/write", Some(Write), |request| Box::pin(write::lines(request))).on(OwnTables),
    route(POST, "/api/v2/write", Some(Write), |request| Box::pin(write::lines(request))).on(OwnTables),
    route(POST, "/api/v3/write_lp", Some(Write), |request| Box::pin(write::lines(request))).on(OwnTables),
    route(POST, "/api/v1/delete", Some(Admin), |request| Box::pin(admin::delete(request))).on(OwnTables),
    route(POST, "/api/v1/flush", Some(Admin), |request| Box::pin(admin::flush(request))),
    route(POST, "/api/v1/compact", Some(Admin), |request| Box::pin(admin::compact(request))),
    route(POST, "/api/v1/checkpoint", Some(Admin), |request| Box::pin(checkpoint::open(request))),
    route(GET, "/api/v1/checkpoint/piece", Some(Admin), |request| Box::pin(checkpoint::piece(request))),
    route(GET, "/api/v1/rejects", Some(Read), |request| Box::pin(rejects::list(request))).on(OwnTables),
    route(POST, "/api/v1/rejects/replay", Some(Admin), |request| Box::pin(rejects::replay(request))),
    route(GET, "/metrics", Some(Read), |request| Box::pin(scrape::metrics(request))),
    route(GET, "/api/v1/status", Some(Read), |request| Box::pin(status::status(request))).on(OwnTables),
    route(GET, "/api/v1/users", Some(Admin), |request| Box::pin(users::list(request))),
    route(POST, "/api/v1/users/change", Some(Admin), |request| Box::pin(users::change(request))),
    // It refuses only strangers.
    route(GET, "/api/v1/whoami", None, |request| Box::pin(users::who_am_i(request))),
    route(GET, "/health", None, |request| Box::pin(status::health(request))),
    route(GET, "/ready", None, |request| Box::pin(status::ready(request))),
    route(GET, "/ping", None, |request| Box::pin(status::ping(request))),
    route(GET, "/", None, |request| Box::pin(console::page(request))),
    route(GET, console::FILES_ROUTE, None, |request| Box::pin(console::file(request))),
];

pub fn find(method: &Method, path: &str) -> Result<&'static Route, Failure> {
    let path = if path.starts_with(console::FILES_ROUTE) { console::FILES_ROUTE } else { path };
    let Some(route) = ROUTES.iter().find(|route| route.path == path) else {
        let paths: Vec<&str> = ROUTES.iter().map(|route| route.path).collect();
        return Err(Failure::new(
            StatusCode::NOT_FOUND,
            format!("there is no such path; there are {}", paths.join(", ")),
        ));
    };
    if !route.methods.contains(method) {
        return Err(Failure::new(
            StatusCode::METHOD_NOT_ALLOWED,
            format!("{path} takes {}, not {method}", route.methods[0]),
        ));
    }
    Ok(route)
}
