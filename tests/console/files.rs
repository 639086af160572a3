//! The console's files, as the daemon serves them.

use std::path::{Path, PathBuf};

use crate::common::Daemon;

fn files_in(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn every_file_of_the_console_is_built_in() {
    let (daemon, root) = (Daemon::start(), Path::new(env!("CARGO_MANIFEST_DIR")).join("dashboards"));
    for file in files_in(&root.join("console")) {
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let path = format!("/{}", if name == "console/index.html" { "" } else { name });
        assert!(daemon.request("GET", &path, &[], b"") == (200, std::fs::read_to_string(&file).unwrap()), "{path}");
    }
    assert_eq!(daemon.request("GET", "/console/missing.js", &[], b"").0, 404);
}

#[test]
fn a_browser_is_told_when_its_copy_is_current() {
    let daemon = Daemon::start();
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let reply = agent.get(daemon.url()).call().unwrap();
    let header = |name: &str| reply.headers()[name].to_str().unwrap();
    assert!(header("content-security-policy").starts_with("default-src 'none'; script-src 'self';"));
    assert_eq!(daemon.request("GET", "/", &[("if-none-match", header("etag"))], b""), (304, String::new()));
    assert_eq!(daemon.request("GET", "/console/main.js", &[("if-none-match", header("etag"))], b"").0, 200);
}
