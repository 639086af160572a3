use super::*;
use crate::store::KeyRange;

/// Each row is its key, then its cells as `qualifier=value`.
const ROWS: [&str; 5] = ["a a=1 b=5 c=9", "b a=1 b=6 c=9", "ba a=2 c=Nine", "c b=5", "d a=1 b=7"];

fn scan(filter: &Filter, reversed: bool, ranges: &[KeyRange]) -> String {
    let (mut sieve, mut rows, mut shown) = (Sieve::new(filter, reversed), ROWS.to_vec(), Vec::new());
    rows.sort_by(|one, other| if reversed { other.cmp(one) } else { one.cmp(other) });
    for (key, cells) in rows.into_iter().filter_map(|row| row.split_once(' ')) {
        if !ranges.iter().any(|range| range.contains(key.as_bytes())) || !sieve.admits(key.as_bytes()) {
            continue;
        }
        let mut kept = Vec::new();
        for (qualifier, value) in cells.split(' ').filter_map(|cell| cell.split_once('=')) {
            let cell = Cell { family: b"f", qualifier: qualifier.as_bytes(), timestamp: 1, value: value.as_bytes() };
            kept.extend(sieve.cell(cell).map(|value| (cell, format!(" {qualifier}={}", value.escape_ascii()))));
        }
        kept.retain(|(cell, _)| sieve.retains(*cell));
        if !kept.is_empty() && sieve.accepts_row() {
            shown.push(kept.into_iter().fold(key.to_owned(), |row, (_, cell)| row + &cell));
        }
    }
    shown.join(", ")
}

fn parse(text: &str) -> Filter {
    Filter::parse(text.as_bytes()).unwrap()
}

#[test]
fn filters_give_what_hbase_gives() {
    let (s, q) = ("SingleColumnValueFilter('f', 'b', =, 'binary:5')", "QualifierFilter(=, 'binary:c')");
    for (text, expected) in [
        (s, "a a=1 b=5 c=9, ba a=2 c=Nine, c b=5"),
        (&format!("{s} AND\n{q}"), "a c=9, ba c=Nine"),
        (&format!("{q} AND {s}"), "a c=9, b c=9, ba c=Nine"),
        (&format!("{s} OR {q}"), "a a=1 b=5 c=9, b a=1 c=9, ba a=2 c=Nine, c b=5, d a=1"),
        (
            "ValueFilter(=,'substring:NIN') OR PrefixFilter('c') AND KeyOnlyFilter(TRUE)",
            r"ba c=Nine, c b=\x00\x00\x00\x01",
        ),
        ("SKIP ValueFilter(!=, 'binary:9') AND PageFilter(2)", "ba a=2 c=Nine, c b=5"),
        ("WHILE ValueFilter(!=, 'binary:6')", "a a=1 b=5 c=9, b a=1"),
        ("ColumnPaginationFilter(1 1) AND InclusiveStopFilter('ba')", "a b=5, b b=6, ba c=Nine"),
        ("SingleColumnValueExcludeFilter('f','b',>,'binary:5',true,true)", "b a=1 c=9, d a=1"),
        ("MultipleColumnPrefixFilter('c', '', 'bb') AND PrefixFilter('d')", "d a=1 b=7"),
    ] {
        assert_eq!(scan(&parse(text), false, &[KeyRange::default()]), expected, "{text}");
    }
}

#[test]
fn ranges_leave_out_only_what_makes_no_difference() {
    fn generate(random: &mut fastrand::Rng, depth: u8) -> String {
        let key = random.choice(["", "a", "b", "ba", "bb", "c", "e"]).unwrap();
        let operator = random.choice(["<", "<=", "=", "!=", ">=", ">"]).unwrap();
        match random.u8(..if depth == 0 { 8 } else { 16 }) {
            0 => format!("PrefixFilter('{key}')"),
            1 => format!("InclusiveStopFilter('{key}')"),
            2 => format!("RowFilter({operator}, 'binary:{key}')"),
            3 => format!("RowFilter({operator}, 'binaryprefix:{key}')"),
            4 => format!("RowFilter(!=, 'substring:{key}')"),
            5 => format!("ValueFilter({operator}, 'binary:6')"),
            6 => format!("SingleColumnValueFilter('f', 'b', {operator}, 'binary:6')"),
            7 => "PageFilter(2)".into(),
            8 => format!("SKIP {}", generate(random, depth - 1)),
            9 | 10 => format!("WHILE {}", generate(random, depth - 1)),
            11 | 12 => format!("({} OR {})", generate(random, depth - 1), generate(random, depth - 1)),
            _ => format!("({} AND {})", generate(random, depth - 1), generate(random, depth - 1)),
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30_000 {
        let (text, reversed, all) = (generate(&mut random, 3), random.bool(), KeyRange::default());
        let (filter, case) = (parse(&text), (&text, reversed));
        let ranges = filter.ranges(&all, reversed);
        assert_eq!(scan(&filter, reversed, &ranges), scan(&filter, reversed, &[all]), "{case:?}");
    }
}

#[test]
fn key_filters_become_ranges() {
    let text = "(PrefixFilter('d') OR RowFilter(=, 'binaryprefix:b')) AND WHILE RowFilter(<=, 'binary:dd')";
    let range = |start: &str, end: &str| KeyRange { start: start.into(), end: Some(end.into()) };
    assert_eq!(parse(text).ranges(&range("bb", "z"), false), [range("bb", "c"), range("d", "dd\0")]);
}

#[test]
fn errors_say_where_and_why() {
    for (text, at, why) in [
        ("", 0, "expected a filter"),
        ("prefixfilter('a')", 0, "is spelled PrefixFilter"),
        ("PageFilter('1')", 11, "expected a whole number, 0 or more but found a string, in PageFilter(rows)"),
        ("PrefixFilter('a) ", 13, "never closed"),
        ("KeyOnlyFilter() and KeyOnlyFilter()", 16, "expected AND, OR or the end but found `and`"),
        ("ValueFilter(<, 'substring:a')", 15, "only with = or !="),
        ("ValueFilter(=, 'regexstring:a(?=b)')", 15, "no look-ahead"),
        (r"ValueFilter(=, 'regexstring:(a)\1')", 15, "no back-references"),
        ("ValueFilter(=, 'regexstring:a*+')", 15, "no possessive"),
        ("ValueFilter(=, 'regexstring:(a{999}){999}')", 15, "needs over"),
        (&"(".repeat(9_999), 33, "nested 32 deep"),
    ] {
        let error = Filter::parse(text.as_bytes()).unwrap_err();
        assert!(error.at == at && error.why.contains(why), "{text:.50}: {error}");
    }
}

#[test]
fn regular_expressions_mean_what_they_do_in_java() {
    for (pattern, matching, other) in [
        (r"^\d+$", "12\n", "१२"),
        (r"\Qa.b\E\<", "a.b<", "axb<"),
        (r"^[\w&&[^b]]\p{Punct}\p{IsHangul}+", "a!온도", "b!온도"),
        (r"[[:alpha:]]", ":", "b"),
        (r"(?i)^a.[]+]\0101", "A\n]A", "A]A"),
    ] {
        let regex = java_regex::compile(pattern).unwrap();
        assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
    }
}
