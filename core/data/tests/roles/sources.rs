use std::ops::Range;

use serde_json::json;

use super::*;

fn instrument(name: &str, specimens: impl Iterator<Item = usize>, offset: usize) -> Input {
    let rows: Vec<usize> = specimens.collect();
    file(
        name,
        &text(&format!("sample_id,{}", axis("")), rows.len(), |at| {
            format!("s{},{}", rows[at], scan(rows[at] + offset, at))
        }),
    )
}

fn lab(specimens: usize) -> Option<Arc<Table>> {
    Some(file("lab", &text("Sample_ID,y,water", specimens, |at| format!("s{at},{},{}", fat(at), fat(at + 99)))).table)
}

fn load_y(inputs: &Inputs) -> Result<Loaded> {
    load(inputs, &spec(json!({"target": "y"})), &[])
}

#[test]
fn tables_join_on_their_shared_id_and_unmatched_ids_are_listed() {
    let sources = vec![instrument("nir", 0..10, 0), instrument("mir", (1..12).rev(), 100)];
    let inputs = Inputs { sources, labels: lab(9), ..Inputs::default() };
    let loaded = load_y(&inputs).unwrap();
    assert_eq!((counts(&loaded), loaded.schema.n_features()), ([8; 3], 40));
    assert_eq!(json!(loaded.roles.unmatched), json!({"nir": ["s0"], "mir": ["s10", "s11"], "labels": ["s0"]}));
    assert_eq!(loaded.roles.unlabelled, ["s9"]);
    assert_eq!(loaded.dataset.targets.unwrap().values.row(0), [fat(1)]);
    assert!((loaded.dataset.features.blocks[1].values.row(0)[0] - noise(101, 0)).abs() < 0.021);
    assert_eq!(counts(&load(&inputs, &spec(json!({"target": "y", "alignment": "left"})), &[]).unwrap()), [9; 3]);
}

#[test]
fn a_group_is_found_in_the_labels() {
    let labels = file("lab", &text("sample_id,patient,y", 10, |at| format!("s{at},p{},{}", at / 2, fat(at)))).table;
    let inputs = Inputs { sources: vec![instrument("nir", 0..10, 0)], labels: Some(labels), ..Inputs::default() };
    assert_eq!(counts(&load_y(&inputs).unwrap()), [10, 10, 5]);
}

#[test]
fn role_columns_go_row_for_row_beside_an_array() {
    let beside = |rows| Inputs {
        sources: vec![in_memory(Matrix::from_fn(12, 5, noise), None)],
        labels: Some(
            in_memory(Matrix::from_fn(rows, 2, |row, col| [fat(row / 2), (row / 2) as f64][col]), Some(&["y", "who"]))
                .table,
        ),
        ..Inputs::default()
    };
    let loaded = load(&beside(12), &spec(json!({"target": "y", "sample": "who"})), &[]).unwrap();
    assert_eq!((counts(&loaded), loaded.schema.n_features()), ([12, 6, 6], 5));
    assert_refused(load_y(&beside(11)), "wrong_length", &["12", "11"]);
}

#[test]
fn bare_arrays_go_row_for_row_beside_each_other() {
    let array = |name: &str, rows, columns| Input {
        name: Some(name.to_owned()),
        ..in_memory(Matrix::from_fn(rows, columns, |row, col| noise(row, columns + col)), None)
    };
    let inputs = |rows| Inputs {
        sources: vec![array("nir", 12, 20), array("mir", rows, 3)],
        labels: Some(in_memory(Matrix::from_fn(12, 1, |row, _| fat(row)), Some(&["y"])).table),
        ..Inputs::default()
    };
    let loaded = load_y(&inputs(12)).unwrap();
    assert_eq!((counts(&loaded), loaded.schema.n_features()), ([12; 3], 23));
    assert_eq!(loaded.dataset.features.blocks[1].values.row(loaded.listing[4] as usize)[0], noise(4, 3));
    assert_refused(load_y(&inputs(11)), "wrong_length", &["`nir` has 12", "`mir` has 11"]);
}

#[test]
fn files_never_join_by_position() {
    let sources = vec![file("nir", &text(&axis(""), 9, |row| scan(row, 0)))];
    let inputs = Inputs { sources, labels: lab(9), ..Inputs::default() };
    assert_refused(load_y(&inputs), "no_sample_column", &["--sample"]);
    assert_refused(
        load(&inputs, &spec(json!({"target": "y", "sample": "sample_id"})), &[]),
        "unknown_column",
        &["nir.csv"],
    );
}

/// Training rows 0 to 20 and the given test rows of one table.
fn split(header: &str, test: Range<usize>, row: impl Fn(usize) -> String) -> Inputs {
    let header = format!("{header},{}", axis(""));
    let held_out = file("test", &text(&header, test.len(), |at| row(test.start + at)));
    Inputs { test: vec![held_out], ..lone(&text(&header, 20, row)) }
}

#[test]
fn test_data_may_share_no_sample_or_group() {
    let by_sample = |test| split("sample,y", test, |row| format!("s{},{},{}", row / 2, fat(row / 2), scan(row, 0)));
    assert_eq!(load_y(&by_sample(20..26)).unwrap().test.unwrap().cohort.sample_ids, ["s10", "s11", "s12"]);
    assert_refused(load_y(&by_sample(19..26)), "test_shares_unit", &["sample", "`s9`"]);
    let by_subject = split("subject,y", 20..26, |row| format!("p{},{},{}", row / 3, fat(row), scan(row, 0)));
    assert_refused(load_y(&by_subject), "test_shares_unit", &["group", "`p6`"]);
}

#[test]
fn test_data_may_share_no_copy_but_row_numbers_are_no_ids() {
    let numbered = |test| split("rownames,y", test, |row| format!("{},{},{}", row % 20 + 1, fat(row), scan(row, 0)));
    assert_eq!(load_y(&numbered(20..25)).unwrap().test.unwrap().cohort.n_rows(), 5);
    assert_refused(load_y(&numbered(18..25)), "test_shares_copies", &["2 in all", "split_copies"]);
    assert!(load(&numbered(18..25), &spec(json!({"target": "y", "allow": ["split_copies"]})), &[]).is_ok());
    let rescanned = split("y", 20..25, |row| format!("{},{}", fat(row % 20), scan(row % 20, row)));
    assert_refused(load_y(&rescanned), "test_shares_copies", &["near copies"]);
}

#[test]
fn ids_that_count_each_files_rows_are_shared_only_if_their_targets_are() {
    let counted =
        |specimens| split("id,y", 20..25, |row| format!("{},{},{}", row % 20 + 1, fat(row % specimens), scan(row, 0)));
    assert!(load_y(&counted(25)).is_ok());
    assert_refused(load_y(&counted(20)), "test_shares_unit", &["`id`"]);
    assert_refused(load(&counted(25), &spec(json!({"target": "y", "sample": "id"})), &[]), "test_shares_unit", &[]);
}

#[test]
fn a_sheet_of_lab_values_is_a_source_only_by_name() {
    let with_name = |name| {
        let sources = vec![instrument("nir", 0..9, 0), Input { name, table: lab(9).unwrap() }];
        load_y(&Inputs { sources, ..Inputs::default() })
    };
    assert_refused(with_name(None), "labels_as_source", &["lab.csv", "--labels"]);
    assert_eq!(with_name(Some("lab".into())).unwrap().schema.n_features(), 21);
}

#[test]
fn test_data_takes_the_training_classes() {
    let with_last = |class: &str| {
        split("y", 20..23, |row| {
            format!("{},{}", if row < 20 { ["ash", "elm", "oak"][row % 3] } else { class }, scan(row, 0))
        })
    };
    let targets = load_y(&with_last("oak")).unwrap().test.unwrap().targets.unwrap();
    assert_eq!((targets.classes.unwrap().len(), targets.values.values()), (3, &[2.0; 3][..]));
    assert_refused(load_y(&with_last("yew")), "unseen_class", &["`yew`", "line 2"]);
}

#[test]
fn one_labels_table_serves_training_and_test_data() {
    let mut inputs = Inputs {
        sources: vec![instrument("a", 0..8, 0)],
        labels: lab(12),
        test: vec![instrument("b", 8..12, 0)],
        provided: None,
    };
    let loaded = load_y(&inputs).unwrap();
    assert!(loaded.roles.unmatched.is_empty() && loaded.notes.is_empty(), "{:?}", loaded.notes);
    assert_eq!(loaded.test.unwrap().targets.unwrap().values.values(), [8, 9, 10, 11].map(fat));
    inputs.test = vec![file("b", &text(&axis(""), 3, |row| scan(row + 50, 0)))];
    assert_refused(load_y(&inputs), "missing_column", &["b.csv", "`y`"]);
}

#[test]
fn a_ragged_list_column_is_a_series() {
    use arrow_array::{ArrayRef, Float64Array, ListArray, RecordBatch, RecordBatchIterator, types::Float64Type};
    let table = |rows: Range<usize>| {
        let lists = rows.clone().map(|row| Some((0..3 + row).map(move |at| Some(noise(row, at)))));
        let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists));
        let batch = RecordBatch::try_from_iter([
            ("signal", lists),
            ("y", Arc::new(Float64Array::from_iter_values(rows.map(fat)))),
        ])
        .unwrap();
        let table =
            Table::from_arrow("signals", RecordBatchIterator::new([Ok(batch.clone())], batch.schema())).unwrap();
        vec![Input { name: None, table: Arc::new(table) }]
    };
    let loaded = load_y(&Inputs { sources: table(0..10), labels: None, test: table(10..14), provided: None }).unwrap();
    let fitted = loaded.adapters.fit(&loaded.dataset.features).unwrap();
    let [training, test] =
        [loaded.dataset, loaded.test.unwrap()].map(|data| fitted.apply(&data.features).unwrap().joined());
    assert!(training.cols() == test.cols() && test.values().iter().all(|value| value.is_finite()));
    assert_refused(
        load_y(&Inputs { sources: table(0..10), labels: None, test: table(9..14), provided: None }),
        "test_shares_copies",
        &[],
    );
}
