//! The examples at the end of each command's help.

const EXAMPLES: &[(&str, &[&str])] = &[
    ("saltern", &["serve", "import weather.csv", "latest", "range weather --from -1d --plot", "help import"]),
    ("serve", &["serve", "serve --data-dir /var/lib/saltern --memory 256MiB", "serve --subscribe mqtt://broker:1883"]),
    ("latest", &["latest", "latest --topic 'zigbee2mqtt/#'", "latest fridge --where 'temp>8'", "latest --silent 30m"]),
    (
        "range",
        &[
            "range weather,site=roof --from -15m",
            "range weather --fields temp --from -7d --plot",
            "range weather --every 1d --agg min,max --tz Europe/Lisbon",
        ],
    ),
    ("series", &["series", "series '*,site=roof*' --from -1h"]),
    ("tail", &["tail", "tail fridge --where 'temp>8'", "tail --topic 'plant/+/pump' --format ndjson"]),
    ("gaps", &["gaps fridge --expect 10m --from 2026-12-01 --to 2027-01-01"]),
    (
        "import",
        &[
            "import --dry-run weather.csv",
            "import weather.csv --tz Europe/Lisbon --tag station",
            "import logs/*.csv --measurement boiler --tag site=north --dates day-first",
            "import influx-export.gz",
        ],
    ),
    (
        "export",
        &[
            "export weather --from 2026-01-01 --output weather.parquet",
            "export weather --every 1h --agg mean > hourly.csv",
            "export --output everything.lp.gz",
        ],
    ),
    ("delete", &["delete weather,site=test", "delete weather --fields temp --from 2026-12-01 --to 2026-12-02 --yes"]),
    ("status", &["status", "status --format json"]),
    ("rejects", &["rejects", "rejects --replay"]),
    ("explain", &["explain home/kitchen '{\"temp\":21.5}'", "explain plant/pump - --schemas schemas < payload.json"]),
    ("shell", &["shell", "shell setup.hbase --url http://127.0.0.1:8086", "shell --keep-going < commands.txt"]),
    ("flush", &["flush"]),
    ("compact", &["compact --url http://127.0.0.1:8086"]),
    ("check", &["check", "check --data-dir /var/lib/saltern --set-aside"]),
    ("backup", &["backup /mnt/usb/saltern", "backup s3://plant/saltern --keep 30", "backup /mnt/usb/saltern --list"]),
    (
        "restore",
        &[
            "restore /mnt/usb/saltern",
            "restore s3://plant/saltern --backup 12 --data-dir /var/lib/saltern",
            "restore /mnt/usb/saltern --verify",
        ],
    ),
    (
        "user",
        &[
            "user add root --admin '*'",
            "user add grafana --read 'plant*' --password",
            "user import trackers.csv --publish 'trackers/{user}/#' > tokens.csv",
            "user revoke tracker-17",
        ],
    ),
    (
        "completions",
        &[
            "completions bash > ~/.local/share/bash-completion/completions/saltern",
            "completions fish > ~/.config/fish/completions/saltern.fish",
        ],
    ),
];

/// Adds them to `command` and to its subcommands.
pub fn add(command: clap::Command) -> clap::Command {
    let Some((_, examples)) = EXAMPLES.iter().find(|(name, _)| *name == command.get_name()) else { return command };
    let heading = command.get_styles().get_header();
    let lines: String = examples.iter().map(|example| format!("\n  saltern {example}")).collect();
    let text = format!("{heading}Examples:{heading:#}{lines}");
    // Those of a subcommand's own subcommands are among its own, and their names may be those of other commands.
    if command.get_name() == "saltern" { command.mut_subcommands(add) } else { command }.after_help(text)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Command;

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        for command in add(Command::command()).get_subcommands() {
            assert!(command.get_after_help().is_some(), "{} has no examples", command.get_name());
        }
        for example in EXAMPLES.iter().flat_map(|(_, examples)| *examples).filter(|it| !it.starts_with("help")) {
            let words = example.split(' ').take_while(|word| !["<", ">"].contains(word));
            Command::command().try_get_matches_from(["saltern"].into_iter().chain(words)).expect(example);
        }
    }
}
