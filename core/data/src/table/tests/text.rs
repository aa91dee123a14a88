use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;

const HEADER: &str = "id,fat,1100,1102,1104\n";
const ROWS: &str = "Liège,1250.5,0.25,-0.5,1.125\nb,7,0.75,0.5,2.375\nc,,0.35,0.45,3.625\n";

#[test]
fn saved_forms_give_the_clean_table() {
    let clean = format!("{HEADER}{ROWS}");
    let expected = content(&csv(&clean));
    assert_eq!(expected[1], "fat [1250.5, 7.0, NaN]");
    let european = clean.replace(',', ";").replace('.', ",");
    let mut forms: Vec<Vec<u8>> = [
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace(",,", ",NA,").replace(',', "  "),
        clean.replace(',', " ,\u{a0}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",,\n,,,,,,\n\n"),
        clean.replace(',', ",,"),
        clean.replace('-', "−"),
        clean.replace("1250.5", "\"1,250.5\""),
        clean.trim_end().to_owned(),
        format!("\u{feff}{clean}"),
        format!("# {clean}"),
        format!("sep=;\n{european}"),
        format!("\"{}\"", european.trim_end().replace(';', "\",\"").replace('\n', "\"\n\"")),
        european.replace("1250,5", "1.250,5").replace("110", "1.10"),
        european.replace("1250,5", "1\u{202f}250,5"),
    ]
    .map(String::into_bytes)
    .into();
    forms.push(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    forms.push(encoding_rs::WINDOWS_1252.encode(&european).0.into_owned());
    for form in forms {
        let table = read_as("A.TXT", &form).unwrap();
        assert_eq!((content(&table), table.notes()), (expected.clone(), &[][..]), "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn every_skipped_line_is_told() {
    let expected = content(&csv(format!("{HEADER}{ROWS}")));
    for (above, between, below, told) in [
        ("Export\n\n", "", "", "line 1 as text above the header (`Export`)"),
        ("Export,,,,\nOperator:,7,,,\n", "", "", "lines 1, 2 as text above"),
        ("Scans of 3 May, bench 2, lamp B\n", "", "", "line 1 as text above"),
        ("# one, two, three, four, five\n", "", "", "line 1 as text above"),
        ("Sample,Lab,NIR,,\n", "", "", "line 1 as text above"),
        ("", ",%,AU,AU,AU\n", "", "line 2 as units"),
        ("", "# first batch\n", "", "line 2 as a comment"),
        ("", "", "Mean,1,1,1,1\nSD,1,1,1,1\n", "lines 5, 6 as totals"),
        ("", "", HEADER, "line 5 as a repeat of the header"),
        ("", "", "Total,1257.5,1,1,7\n\nEnd\n", "lines 5, 7 as totals or remarks"),
    ] {
        let table = csv(format!("{above}{HEADER}{between}{ROWS}{below}"));
        assert_eq!(content(&table), expected, "{told}");
        assert!(matches!(table.notes(), [note] if note.contains(told)), "{:?}", table.notes());
    }
}

#[test]
fn rows_that_only_resemble_titles_or_footers_stay() {
    for (above, below) in [
        ("a,n.d.,n.d.,n.d.,n.d.\n", ""),
        ("a,NA,NA,NA,NA\n", ""),
        ("#1,1,2,3,4\n", "#2,,,,\n"),
        ("a,,,,\n", "Sample 9,,,,\n"),
        ("", "Max,1,2,3,4\n"),
        ("average,1,2,3,4\n", "average,1,2,3,4\n"),
    ] {
        let text = format!("{HEADER}{above}{ROWS}{below}");
        let table = csv(&text);
        assert_eq!((table.rows(), table.notes()), (text.lines().count() - 1, &[][..]), "{text}");
    }
}

#[test]
fn ids_stay_as_written() {
    let ids = ["007", "07", "7", "1e3", "1000", "NA", "9007199254740992", "9007199254740993", "1.10", "1.1", "+7"];
    // The second header puts the ids among the columns of an axis.
    for first in ["id", "V0"] {
        let header: String = (1..20).map(|col| format!(",V{col}")).collect();
        let rows: String = ids.iter().map(|id| format!("{id}{}\n", ",0.5".repeat(19))).collect();
        let table = csv(format!("{first}{header}\n{rows}"));
        assert_eq!(texts(&table, 0), ids);
        assert_eq!(texts(&csv(write_csv(&table.to_arrow().unwrap()).unwrap()), 0), ids);
    }
}

#[test]
fn ids_that_are_one_number_leave_as_text() {
    let batch = csv("id,y\n1.1,2.50\n1.10,NA\n").to_arrow().unwrap();
    assert_eq!(write_csv(&batch).unwrap(), b"id,y\n1.1,2.5\n1.10,\n");
}

#[test]
fn columns_have_kinds_and_stray_text_has_a_place() {
    let table = csv("name,a,b,c,d\n\"x,\n\"\"y\"\"\",1,1,,$5\nq,N/A,2,NA,$6\n\nr,3,oops,,$7\n");
    assert_eq!(texts(&table, 0), ["x,\n\"y\"", "q", "r"]);
    assert_eq!([0, 1, 2, 3].map(|col| table.kind(col)), [Kind::Text, Kind::Number, Kind::Text, Kind::Empty]);
    assert_eq!([0, 2, 4].map(|col| table.is_mostly_numeric(col)), [false, true, true]);
    assert_refused(table.numbers(2), "not_a_number", "a.csv, line 6, column `b`: `oops`");
}

#[test]
fn thousands_are_settled_by_the_file_or_refused() {
    let first = |text: &str| csv(text).numbers(0);
    assert_eq!(first("a;b\n1.234;0,5\n"), Ok(vec![1234.0]));
    assert_eq!(first("a;b\n1,234;0,5\n"), Ok(vec![1.234]));
    assert_eq!(first("a;b\n1,234;0.5\n"), Ok(vec![1234.0]));
    assert_eq!(first("a,b\n1.234,5\n"), Ok(vec![1.234]));
    assert_eq!(first(&format!("a;b\n{}1;0,5\n", "1.234;1\n".repeat(500))).unwrap()[0], 1234.0);
    assert_refused(first("a;b\n1.234;5\n"), "ambiguous_number", "line 2, column `a`: `1.234` may be 1.234 or 1234");
    assert_refused(first("a\tb\n1,234\t5\n"), "ambiguous_number", "`1,234`");
}

#[test]
fn index_columns_have_the_empty_name() {
    for text in [",a,b\n0,1.5,2\n1,2.5,3\n", "\"a\" \"b\"\n\"0\" 1.5 2\n\"1\" 2.5 3\n", "a\tb\n0\t1.5\t2\n1\t2.5\t3\n"]
    {
        assert_eq!(content(&csv(text)), [" [0.0, 1.0]", "a [1.5, 2.5]", "b [2.0, 3.0]"], "{text}");
    }
}

#[test]
fn small_and_plain_tables_keep_their_shape() {
    for (text, names, rows) in [
        ("y\n1\n2\n", "y", 2),
        ("sample id\nan apple\na pear\n", "sample id", 2),
        ("id,label\na,x\nb,y\n", "id label", 2),
        ("#id,label\na,x\nb,y\n", "#id label", 2),
        ("Labels\nid,label\na,x\nb,y\n", "id label", 2),
        ("id,y\n", "id y", 0),
        (",y\n0,1\n", " y", 1),
        ("0,1,2\n1,2,3\n", "0 1 2", 1),
        ("1104,1100,1102\n0.1,0.2,0.3\n", "1104 1100 1102", 1),
        ("id,2019,2020\na,5000,6000\nb,100,7\n", "id 2019 2020", 2),
        ("id,a,b,c\nx,1,,\ny,2,,\nz,3,4,5\n", "id a b c", 3),
    ] {
        let table = csv(text);
        assert_eq!((table.names().join(" ").as_str(), table.rows()), (names, rows), "{text}");
    }
}

#[test]
fn broken_files_are_refused_with_their_place() {
    for (text, code, words) in [
        (format!("{HEADER}{ROWS}d,1,2,3\n"), "ragged_row", "line 5"),
        (format!("{HEADER}{ROWS}d"), "ragged_row", "line 5"),
        (format!("{HEADER}d,1,2,3,4,5\n{ROWS}"), "ragged_row", "line 2"),
        ("id,y\na,1,5\nb,2,5\n".into(), "ragged_row", "line 2"),
        (format!("{HEADER}{ROWS}\"d,1,2,3,4\n"), "unclosed_quote", "line 5"),
        (format!("{HEADER}\"d,1,2,3,4\n\"e,1,2,3,4\n"), "unclosed_quote", "line 2"),
        ("a,b, a\n1,2,3\n".into(), "duplicate_column", "columns 1 and 3"),
        ("0.5,0.7,0.2\n0.4,0.9,0.1\n".into(), "no_header", "line 1"),
        ("\n,,\n".into(), "empty_file", "no table"),
        ("a\0,\0".into(), "unsupported_format", "binary"),
    ] {
        assert_refused(read_as("a.csv", &text), code, words);
    }
    assert_refused(read_as("a.json", "[1]"), "unsupported_format", ".json");
}

#[test]
fn a_file_of_several_windows_keeps_every_bit_and_line() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let values = Matrix::from_fn(4000, 20, |_, _| rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-9..20)));
    let mut text: String = (0..20).map(|col| format!("{},", 900 + col)).collect();
    text += "remark\r\n";
    for (row, values) in values.iter_rows().enumerate() {
        text.extend(values.iter().map(|value| format!("{value:?},")));
        text += &format!("\"{row}\r\n{}\"\r\n", "x".repeat(row));
    }
    let table = csv(text + "Signed: the lab\r\n");
    let axis: Vec<usize> = (0..20).collect();
    let read = table.matrix(&axis, None).unwrap();
    assert!(*read == values && Arc::ptr_eq(&read, &table.matrix(&axis, None).unwrap()));
    assert!(table.place(3999, None).ends_with("line 8000"));
    assert_eq!(texts(&table, 20)[3999], format!("3999\r\n{}", "x".repeat(3999)));
    assert!(table.notes()[0].contains("line 8002"));
}

#[test]
fn arbitrary_text_never_panics() {
    let pieces = [
        ",", ";", "\t", " ", "\n", "\n", "\r", "\"", "#", "1", "2.5", ".", "a", "é", "−", "%", ":", "sep=;\n", "Total",
    ];
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut tables = 0;
    for _ in 0..20_000 {
        let text: String = (0..rng.random_range(0..14)).map(|_| pieces[rng.random_range(0..pieces.len())]).collect();
        if let Ok(table) = delimited::read("a", text.as_bytes(), text.len() as u64, None, None) {
            tables += 1;
            for col in 0..table.cols() {
                assert_eq!(table.text(col).len(), table.rows());
                assert!(
                    table
                        .times(col)
                        .map_or_else(|error| error.category.is_refusal(), |times| times.len() == table.rows())
                );
            }
        }
    }
    assert!(tables > 5000);
}
