use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use saltern::base::piece::sha256;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::{Daemon, eventually, saltern};

fn succeed(daemon: &Daemon, command: &str) -> String {
    let output = daemon.run(&command.split(' ').collect::<Vec<_>>());
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn fail(daemon: &Daemon, command: &str, expected: &str) {
    let output = daemon.run(&command.split(' ').collect::<Vec<_>>());
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && error.contains(expected), "{command}: {error}");
}

fn readings(daemon: &Daemon) -> String {
    succeed(daemon, "export --format lp")
}

/// A daemon on what `restore` makes of these arguments.
fn restored(daemon: &Daemon, arguments: &str) -> Daemon {
    let directory = TempDir::new().unwrap();
    succeed(daemon, &format!("restore {arguments} --data-dir {}/data", directory.path().display()));
    Daemon::start_in(directory, &[])
}

fn files_under(folder: &Path) -> BTreeSet<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { [path].into() }).collect()
}

fn pieces(daemon: &Daemon) -> BTreeSet<PathBuf> {
    files_under(&daemon.directory().join("copy/pieces"))
}

fn size<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> u64 {
    files.into_iter().map(|file| file.metadata().unwrap().len()).sum()
}

/// Lines that do not compress, for one series.
fn noise(kilobytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || (0..1_000).map(|_| random.alphanumeric()).collect::<String>();
    (0..kilobytes).map(|time| format!("noise text=\"{}\" {time}\n", text())).collect()
}

#[test]
fn later_backups_send_only_what_is_new_and_each_restores_its_own_moment() {
    let daemon = Daemon::start();
    daemon.write(&noise(6_500));
    assert_eq!(daemon.request("POST", "/write?db=other", &[], b"door open=t 1").0, 204);
    assert!(succeed(&daemon, "backup copy").starts_with("backup 1 of 20"));
    let (first, first_pieces) = (readings(&daemon), pieces(&daemon));
    assert!(size(&first_pieces) > 4 << 20, "a file must be of several pieces");

    daemon.write("fridge temp=4 1");
    succeed(&daemon, "delete noise --to 100 --yes");
    succeed(&daemon, "backup copy");
    assert!(size(pieces(&daemon).difference(&first_pieces)) < 20_000);
    assert_eq!(succeed(&daemon, "backup copy --list").lines().count(), 3);

    let newest = restored(&daemon, "copy");
    assert!(readings(&newest) == readings(&daemon));
    assert_eq!(succeed(&newest, "export --table other --format lp"), "door open=true 1\n");
    assert!(readings(&restored(&daemon, "copy --backup 1")) == first);
    fail(&daemon, "restore copy --backup 3 --verify", "there is no backup 3");
}

#[test]
fn files_of_the_same_name_and_size_from_another_data_directory_are_told_apart() {
    let (daemons, archive) = ([Daemon::start(), Daemon::start()], TempDir::new().unwrap());
    for (daemon, line) in daemons.iter().zip(["fridge temp=4 1\n", "fridge temp=5 1\n"]) {
        daemon.write(line);
        succeed(daemon, &format!("backup {} --check size", archive.path().display()));
        assert_eq!(readings(&restored(daemon, archive.path().to_str().unwrap())), line);
    }
}

#[test]
fn keep_removes_older_backups_and_what_only_they_need() {
    let daemon = Daemon::start();
    daemon.write(&noise(200));
    succeed(&daemon, "backup copy");
    let foreign = daemon.directory().join("copy/pieces/notes.txt");
    fs::write(&foreign, "mine").unwrap();
    succeed(&daemon, "delete noise --yes");
    succeed(&daemon, "compact");
    daemon.write("fridge temp=4 1");
    assert!(!succeed(&daemon, "backup copy --keep 2").contains("removed"));
    assert!(succeed(&daemon, "backup copy --keep 2").contains("removed 1 older backup"));
    assert!(size(&pieces(&daemon)) < 20_000 && foreign.exists());
    assert_eq!(readings(&restored(&daemon, "copy --backup 2")), "fridge temp=4 1\n");
    fail(&daemon, "restore copy --backup 1 --verify", "there is no backup 1");
    fail(&daemon, "backup copy --keep 0", "--keep");
}

#[test]
fn a_backup_sends_again_what_another_run_removes_under_it() {
    let daemon = Daemon::start();
    daemon.write("fridge temp=4 1");
    let (copy, notice) = (daemon.directory().join("copy"), daemon.directory().join("copy/pruning/other.notice"));
    fs::create_dir_all(copy.join("pruning")).and_then(|()| fs::write(&notice, "")).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| succeed(&daemon, "backup copy"));
        eventually("the manifest is there", || copy.join("backups/000001.manifest").exists());
        fs::remove_dir_all(copy.join("pieces")).and_then(|()| fs::remove_file(&notice)).unwrap();
    });
    assert!(succeed(&daemon, "restore copy --verify").contains("all intact"));
}

#[test]
fn damage_to_any_file_of_a_backup_is_found_and_the_next_backup_mends_it() {
    let daemon = Daemon::start();
    daemon.write("fridge temp=4 1");
    succeed(&daemon, "backup copy");
    for file in files_under(&daemon.directory().join("copy")) {
        let intact = fs::read(&file).unwrap();
        let mut flipped = intact.clone();
        flipped[intact.len() / 2] ^= 1;
        for damaged in [&flipped, &intact[1..]] {
            fs::write(&file, damaged).unwrap();
            fail(&daemon, "restore copy --verify", "damaged");
            fail(&daemon, "restore copy --data-dir new", "damaged");
            assert!(!daemon.directory().join("new").exists());
        }
        fs::write(&file, intact).unwrap();
    }
    pieces(&daemon).iter().for_each(|piece| fs::write(piece, vec![0; size([piece]) as usize]).unwrap());
    succeed(&daemon, "backup copy");
    assert_eq!(readings(&restored(&daemon, "copy")), "fridge temp=4 1\n");
}

#[test]
fn damaged_data_is_saved_but_does_not_push_out_older_backups() {
    let daemon = Daemon::start();
    daemon.write("fridge temp=4 1");
    succeed(&daemon, "backup copy");
    let mut files = files_under(&daemon.directory().join("data"));
    files.retain(|file| file.extension().is_some_and(|it| it == "store" || it == "dictionary"));
    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(daemon.request("POST", "/write?db=other", &[], b"door open=t 1").0, 204);
    fail(&daemon, "backup copy --keep 1", "of damaged data");
    assert_eq!(succeed(&restored(&daemon, "copy"), "export --table other --format lp"), "door open=true 1\n");
    assert_eq!(readings(&restored(&daemon, "copy --backup 1")), "fridge temp=4 1\n");
}

#[test]
fn restore_overwrites_nothing_but_its_own_unfinished_work() {
    let mut daemon = Daemon::start();
    daemon.write("fridge temp=4 1");
    succeed(&daemon, "backup copy");
    fail(&daemon, "restore copy --data-dir data", "another Saltern is using it");
    daemon.kill();
    let data = daemon.directory().join("data");
    let before = files_under(&data);
    fail(&daemon, "restore copy --data-dir data", "not empty");
    fail(&daemon, "restore copy --data-dir .", "not empty");
    assert_eq!(files_under(&data), before);

    fs::write(data.join("restore.unfinished"), "").unwrap();
    fail(&daemon, "serve --data-dir data", "a restore into it did not finish");
    succeed(&daemon, "restore copy --data-dir data");
    daemon.restart();
    assert_eq!(readings(&daemon), "fridge temp=4 1\n");
}

#[test]
fn restore_goes_by_default_to_where_serve_looks() {
    let daemon = Daemon::start();
    succeed(&daemon, "backup copy");
    fs::write(daemon.directory().join("saltern.toml"), "data-dir = 'configured'").unwrap();
    succeed(&daemon, "restore copy --config saltern.toml");
    let mut restore = saltern();
    restore.args(["restore", "copy"]).current_dir(daemon.directory()).env("XDG_DATA_HOME", daemon.directory());
    assert!(restore.env("HOME", daemon.directory()).output().unwrap().status.success());
    assert!(["configured", "saltern"].iter().all(|it| daemon.directory().join(it).join("node.manifest").exists()));
}

#[test]
fn a_forged_manifest_is_refused() {
    let daemon = Daemon::start();
    succeed(&daemon, "backup copy");
    let path = daemon.directory().join("copy/backups/000001.manifest");
    let genuine: Value = serde_json::from_str(fs::read_to_string(&path).unwrap().split_once('\n').unwrap().1).unwrap();
    let outside = daemon.directory().join("000001.store");
    for (format, pointer, value, expected) in [
        (1, "/pieces/0/file", json!("../000001.store"), "not the name"),
        (1, "/pieces/0/file", json!(outside), "not the name"),
        (1, "/pieces/0/file", json!("node.manifest"), "out of order"),
        (1, "/pieces/0/offset", json!(u64::MAX), "out of order"),
        (1, "/pieces/0/bytes", json!(u64::MAX), "malformed piece"),
        (1, "/pieces/0/sha256", json!("../../data/node.manifest"), "malformed piece"),
        (1, "/pieces", json!([]), "not list a whole"),
        (2, "/time", json!(""), "needs a newer Saltern"),
    ] {
        let mut forged = genuine.clone();
        *forged.pointer_mut(pointer).unwrap() = value;
        let json = forged.to_string();
        fs::write(&path, format!("saltern-backup {format} {}\n{json}", sha256(json.as_bytes()))).unwrap();
        fail(&daemon, "restore copy --data-dir new", expected);
        assert!(!outside.exists() && !daemon.directory().join("new").exists());
    }
}

/// The connection that holds a new checkpoint, and the checkpoint's id.
fn borrow_checkpoint(daemon: &Daemon) -> (TcpStream, String) {
    let mut stream = TcpStream::connect(daemon.address("http")).unwrap();
    stream.write_all(b"POST /api/v1/checkpoint HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let heading = BufReader::new(&stream).lines().map(Result::unwrap).find(|line| line.starts_with('{')).unwrap();
    (stream, serde_json::from_str::<Value>(&heading).unwrap()["checkpoint"].as_str().unwrap().to_owned())
}

#[test]
fn the_daemon_lends_only_a_checkpoints_pieces_and_only_until_the_client_leaves() {
    let daemon = Daemon::start();
    daemon.write(&noise(200));
    let ((first, id), second) = (borrow_checkpoint(&daemon), borrow_checkpoint(&daemon));
    fail(&daemon, "backup copy", "2 backups are running already");
    let status = |piece: &str| {
        daemon.request("HEAD", &format!("/api/v1/checkpoint/piece?checkpoint={id}&piece={piece}"), &[], b"").0
    };
    assert_eq!(["0", "9999", "../node.manifest"].map(status), [200, 404, 400]);

    succeed(&daemon, "delete noise --yes");
    let disk_bytes = || daemon.post("/api/v1/compact")["disk_bytes"].as_u64().unwrap();
    assert!(disk_bytes() > 100_000);
    drop((first, second));
    eventually("the files are released", || disk_bytes() < 100_000);
    assert_eq!(status("0"), 404);
}

#[test]
fn a_place_that_cannot_be_used_is_named_at_once() {
    let daemon = Daemon::start();
    fail(&daemon, "backup gs://bucket/prefix", "expected a folder, or s3://");
    fail(&daemon, "backup data/node.manifest", "is not a folder");
    fail(&daemon, "restore missing --verify", "is not a folder");
    fail(&daemon, "restore . --verify", "no complete backup");

    // Every address is that of this daemon, and so is the proxy: not even a broken check could ask anybody else.
    let mut backup = saltern();
    backup.args(["backup", "s3://bucket/prefix"]);
    backup.envs(["AWS_ENDPOINT_URL", "SALTERN_URL", "ALL_PROXY"].map(|name| (name, daemon.url())));
    assert!(String::from_utf8(backup.output().unwrap().stderr).unwrap().contains("set AWS_ACCESS_KEY_ID"));
}
