//! What the model does not show: tombstones, the state of a table, the family options at work, and limits.

use std::sync::Arc;

use saltern::base::disk::Disk;
use saltern::query::rows::{Action, Alteration, CellKind, Column, Mutation, RowsError, ScanSpec, Scanners, Selection};
use saltern::store::{Check, Options, Pace};

use crate::node::{BUDGET, Node, TABLE, family, owned};

fn node_with(options: &[(&str, &str)]) -> Node {
    let node = Node::new(Options::new(BUDGET, 1));
    node.wait(node.rows.create(TABLE, &[family("f", options)], Vec::new())).unwrap();
    node
}

/// Puts rows `0..count`, or as many qualifiers in the row `wide`, and flushes.
fn fill(node: &Node, count: u32, is_wide: bool) {
    let names: Vec<_> = (0..count).map(|number| format!("{number:06}").into_bytes()).collect();
    for names in names.chunks(10_000) {
        let put = |index: usize| {
            let (row, qualifier) =
                if is_wide { (&b"wide"[..], &names[index][..]) } else { (&names[index][..], &b"q"[..]) };
            Mutation { row, family: b"f", qualifier, timestamp: None, action: Action::Put(&[7; 40]) }
        };
        node.wait(node.rows.mutate(TABLE, &(0..names.len()).map(put).collect::<Vec<_>>())).unwrap();
    }
    node.wait(node.rows.compact(TABLE, None)).unwrap();
}

/// How many cells a get finds, and how many blocks it reads.
fn get(node: &Node, row: &str, column: &str) -> (usize, u64) {
    let (selection, before) = (
        Selection { columns: vec![Column::parse(column.as_bytes())], ..Selection::default() },
        node.store.cache_counts(),
    );
    let page = node.wait(node.rows.get(TABLE, &[row.as_bytes()], &selection)).unwrap();
    (owned(&page).iter().map(|row| row.1.len()).sum(), node.store.cache_counts().misses - before.misses)
}

#[test]
fn a_raw_scan_shows_tombstones_and_their_victims_until_a_major_compaction() {
    let node = node_with(&[("VERSIONS", "3")]);
    (1..=3).for_each(|time| node.put(b"r", "f", b"q", Some(time), b"v").unwrap());
    let delete = |action, time| Mutation { row: b"r", family: b"f", qualifier: b"q", timestamp: Some(time), action };
    node.wait(node.rows.mutate(TABLE, &[delete(Action::DeleteVersion, 2), delete(Action::DeleteFamily, 1)])).unwrap();
    let raw = || {
        let spec =
            ScanSpec { raw: true, selection: Selection { versions: 9, ..Selection::default() }, ..ScanSpec::default() };
        let page = node.wait(node.rows.scanner(TABLE, &spec).unwrap().next(9)).unwrap();
        page.rows().flat_map(|row| row.cells()).map(|cell| (cell.kind, cell.timestamp)).collect::<Vec<_>>()
    };
    use CellKind::*;
    assert_eq!(raw(), [(DeleteFamily, 1), (Put, 3), (Delete, 2), (Put, 2), (Put, 1)]);
    node.store.flush().unwrap();
    assert_eq!(raw(), [(DeleteFamily, 1), (Put, 3), (Delete, 2)]);
    node.wait(node.rows.compact(TABLE, None)).unwrap();
    assert_eq!(raw(), [(Put, 3)]);
}

#[test]
fn a_disabled_table_stays_so_and_can_only_then_be_dropped() {
    let mut node = node_with(&[]);
    node.put(b"r", "f", b"q", None, b"v").unwrap();
    let scanner = node.rows.scanner(TABLE, &ScanSpec::default()).unwrap();
    assert_eq!(node.wait(node.rows.drop(TABLE)), Err(RowsError::Enabled(TABLE.into())));
    node.wait(node.rows.set_enabled(TABLE, false)).unwrap();
    assert_eq!(node.wait(scanner.next(1)).err(), Some(RowsError::Disabled(TABLE.into())));
    node.cut_power(&mut fastrand::Rng::with_seed(1));
    assert_eq!(node.put(b"r", "f", b"q", None, b"v"), Err(RowsError::Disabled(TABLE.into())));

    node.wait(node.rows.drop(TABLE)).unwrap();
    assert_eq!(node.rows.names(), ["readings"]);
    node.wait(node.rows.create(TABLE, &[family("f", &[])], Vec::new())).unwrap();
    node.cut_power(&mut fastrand::Rng::with_seed(1));
    assert_eq!(node.everything(), []);
}

#[test]
fn a_dropped_family_gives_its_files_up() {
    let node = node_with(&[]);
    fill(&node, 10, false);
    node.wait(node.rows.alter(TABLE, vec![Alteration::Set(family("g", &[])), Alteration::Drop("f".into())])).unwrap();
    while node.store.compact(Pace::Busy).unwrap() {}
    assert!(node.disk.list().unwrap().iter().all(|name| !name.ends_with(".store")));
}

#[test]
fn options_that_are_not_there_are_refused_by_name() {
    let node = node_with(&[("MIN_VERSIONS", "0"), ("KEEP_DELETED_CELLS", "FALSE"), ("TTL", "86400 SECONDS (1 DAY)")]);
    for option in [("MIN_VERSIONS", "1"), ("KEEP_DELETED_CELLS", "true"), ("VERSIONS", "0"), ("IS_MOB", "true")] {
        let refusal = node.wait(node.rows.alter(TABLE, vec![Alteration::Set(family("f", &[option]))])).unwrap_err();
        assert!(matches!(refusal, RowsError::Invalid(why) if why.starts_with(option.0)));
    }
}

#[test]
fn the_bloom_filter_the_cache_and_compression_do_what_they_say() {
    let measure = |options| {
        let node = node_with(options);
        fill(&node, 5_000, false);
        let absent: u64 = (0..5_000).step_by(50).map(|number| get(&node, &format!("{number:06}?"), "f").1).sum();
        let repeated: u64 = (0..10).map(|_| get(&node, "002000", "f").1).sum();
        (absent, repeated, node.rows.regions(TABLE).unwrap()[0].file_bytes)
    };
    let usual = measure(&[]);
    let opposite = measure(&[("BLOOMFILTER", "NONE"), ("BLOCKCACHE", "false"), ("COMPRESSION", "SNAPPY")]);
    assert!(usual.0 <= 5 && opposite.0 >= 100, "{usual:?} {opposite:?}");
    assert!(usual.1 <= 2 && opposite.1 == 10, "{usual:?} {opposite:?}");
    assert!(opposite.2 * 4 < usual.2, "{usual:?} {opposite:?}");
}

#[test]
fn a_row_too_wide_to_get_gives_single_cells_cheaply_and_all_of_them_in_batches() {
    let node = node_with(&[]);
    fill(&node, 100_000, true);
    for qualifier in ["f:000000", "f:054321", "f:099999"] {
        let (cells, blocks) = get(&node, "wide", qualifier);
        assert!(cells == 1 && blocks <= 5, "{qualifier}: {cells} cells, {blocks} blocks and pages");
    }
    let whole = node.wait(node.rows.get(TABLE, &[b"wide"], &Selection::default()));
    assert!(matches!(whole, Err(RowsError::Invalid(why)) if why.contains("BATCH")));
    let pieces = node.scan(&ScanSpec { batch: Some(1_000), ..ScanSpec::default() }, usize::MAX, || {}).unwrap();
    assert!(pieces.len() == 100 && pieces.iter().flat_map(|piece| &piece.1).is_sorted_by(|a, b| a.1 < b.1));
}

#[test]
fn a_scan_reads_a_row_that_a_get_can_and_in_batches_a_larger_one() {
    let (node, most) = (node_with(&[]), BUDGET.rows());
    let put = |row, qualifier: u8, len| node.put(row, "f", &[qualifier], None, &vec![7; len]).unwrap();
    put(b"a", 0, most / 4);
    (0..4).for_each(|qualifier| put(b"b", qualifier, most / 5));
    let cells = |batch| {
        let rows = node.scan(&ScanSpec { batch, ..ScanSpec::default() }, usize::MAX, || {})?;
        Ok::<usize, RowsError>(rows.iter().map(|row| row.1.len()).sum())
    };
    assert_eq!(cells(None).unwrap(), 5);
    (0..20).for_each(|qualifier| put(b"c", qualifier, most / 5));
    assert!(cells(None).is_err());
    assert_eq!(cells(Some(1_000)).unwrap(), 25);
}

#[test]
fn a_family_is_not_dropped_and_added_at_once() {
    let node = node_with(&[]);
    let both = vec![Alteration::Drop("f".into()), Alteration::Set(family("f", &[]))];
    assert!(matches!(node.wait(node.rows.alter(TABLE, both)), Err(RowsError::Invalid(why)) if why.contains("first")));
}

#[test]
fn a_split_halves_a_region_and_each_half_counts_its_writes() {
    let node = node_with(&[]);
    fill(&node, 100, false);
    node.wait(node.rows.split(TABLE, None)).unwrap();
    fill(&node, 60, false);
    let regions: Vec<_> = node.rows.regions(TABLE).unwrap().into_iter().map(|it| (it.start, it.writes)).collect();
    assert_eq!(regions, [(String::new(), 50), ("000050".into(), 10)]);
}

#[test]
fn open_scanners_are_limited() {
    let scanners = Scanners::default();
    let ids: Vec<i32> = (0..).map_while(|number| scanners.open(number).ok()).take(5_000).collect();
    assert_eq!((ids.len(), scanners.get(ids[7])), (saltern::base::limits::SCANNERS, Some(7)));
    scanners.close(ids[7]);
    assert!(scanners.get(ids[7]).is_none() && scanners.open(0).is_ok());
}

#[test]
fn a_damaged_block_fails_its_own_reads_and_costs_only_its_own_rows() {
    let mut node = node_with(&[]);
    fill(&node, 1_000, false);
    let file = node.store.table(TABLE).unwrap().file_statuses().remove(0).name;
    node.disk.flip_bit(&file, 30_000).unwrap();
    node.cut_power(&mut fastrand::Rng::with_seed(1));
    let refusal = node.scan(&ScanSpec::default(), usize::MAX, || {}).unwrap_err();
    assert!(refusal.to_string().contains("damaged"), "{refusal}");
    assert_eq!(get(&node, "000999", "f").0, 1);

    Check::run(Arc::new(node.disk.clone()), node.clock.clone(), Options::new(BUDGET, 1)).unwrap().set_aside().unwrap();
    node.cut_power(&mut fastrand::Rng::with_seed(1));
    assert!((950..1_000).contains(&node.everything().len()));
}
