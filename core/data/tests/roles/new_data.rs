use outfold_data::{InputSchema, NewData, load_new};
use serde_json::json;

use super::*;

/// The schema of a model trained on three numeric columns, as its file would hold it.
fn trained_on(header: &str) -> InputSchema {
    let table = text(&format!("id,y,{header}"), 9, |row| {
        format!("s{row},{},{}", fat(row), joined((0..3).map(|at| noise(row, at))))
    });
    serde_json::from_value(json!(load_text(&table, json!({"target": "y"})).unwrap().schema)).unwrap()
}

fn read(schema: &InputSchema, text: &str) -> Result<NewData> {
    load_new(schema, &[file("new", text)], None)
}

fn values(data: Result<NewData>) -> Vec<f64> {
    data.unwrap().dataset.features.joined().values().to_vec()
}

#[test]
fn spectral_columns_match_by_axis_value() {
    let schema = trained_on("1100,1102,1104");
    for table in ["id,1104,1102,1100\na,3,2,1", "id,1098,1100.0,1102.0,1104.0\na,0,1,2,3", "X1100,X1102,X1104\n1,2,3"] {
        assert_eq!(values(read(&schema, table)), [1.0, 2.0, 3.0], "{table}");
    }
    assert_refused(read(&schema, "id,1102,1104,1106\na,1,2,3"), "missing_column", &["`1100`", "1102 to 1106"]);
    assert_refused(read(&schema, "id,1100,1104\na,1,3"), "missing_column", &["`1102`"]);
    assert_refused(read(&schema, "id,1100,1102,1104\na,1,,3"), "gap_in_spectrum", &["line 2", "`1102`"]);
}

#[test]
fn plain_columns_match_by_name_and_new_categories_are_reported() {
    let table = text("y,age,colour", 12, |row| format!("{},{},{}", fat(row), noise(row, 0), ["red", "blue"][row % 2]));
    let schema = load_text(&table, json!({"target": "y"})).unwrap().schema;
    let data = read(&schema, "Colour,extra,AGE\nred,x,5\ngreen,x,6").unwrap();
    assert!(data.notes[0].contains("`green`"), "{:?}", data.notes);
    assert_eq!(format!("{:?}", values(Ok(data))), "[5.0, 1.0, 6.0, NaN]");
    assert_refused(read(&schema, "colour,agee\nred,5"), "missing_column", &["`age`", "`agee`"]);
    assert_refused(load_new(&schema, &[in_memory(Matrix::zeros(1, 2), None)], None), "unnamed_columns", &[]);
}

#[test]
fn samples_keep_the_order_of_the_input() {
    let schema = trained_on("a,b,c");
    let table = "id,tag,a,b,c\nz,1,1,2,3\nk,2,4,5,6\nz,3,7,8,9";
    let ids = |data: Result<NewData>| data.unwrap().dataset.cohort.sample_ids;
    assert_eq!(ids(read(&schema, table)), ["z", "k"]);
    assert_eq!(ids(read(&schema, &table.replace("id,", "other,"))), ["1", "2", "3"]);
    assert_eq!(ids(load_new(&schema, &[file("new", table)], Some("tag"))).len(), 3);
    assert_refused(load_new(&schema, &[file("new", table)], Some("tags")), "unknown_column", &["`tag`"]);
    assert!(load_new(&schema, &[in_memory(Matrix::zeros(0, 3), None)], None).unwrap().listing.is_empty());
}

#[test]
fn a_bare_array_is_read_in_the_training_order_and_needs_its_width() {
    let schema = trained_on("1104,1102,1100");
    let array = |values| [in_memory(Matrix::row_vector(values), None)];
    assert_eq!(values(load_new(&schema, &array(vec![3.0, 2.0, 1.0]), None)), [1.0, 2.0, 3.0]);
    assert_refused(load_new(&schema, &array(vec![1.0; 4]), None), "wrong_width", &["4", "3"]);
}

#[test]
fn a_model_trained_on_an_array_goes_by_position() {
    let labels = Some(in_memory(Matrix::from_fn(9, 1, |row, _| fat(row)), Some(&["y"])).table);
    let inputs = Inputs { sources: vec![in_memory(Matrix::from_fn(9, 3, noise), None)], labels, ..Inputs::default() };
    let schema = load(&inputs, &spec(json!({"target": "y", "ignore": "x_1"})), &[]).unwrap().schema;
    assert_eq!(values(read(&schema, "c,b,y,a\n1,2,9,3")), [1.0, 3.0]);
    assert_refused(read(&schema, "a,b\n1,2"), "wrong_width", &["2", "3"]);
}

#[test]
fn sources_match_by_name_and_lacking_samples_are_reported() {
    let source = |name: &str, rows, offset| {
        file(
            name,
            &text(&format!("id,y,{}", axis("")), rows, |row| format!("s{row},{},{}", fat(row), scan(row + offset, 0))),
        )
    };
    let (nir, mir) = (source("nir", 9, 0), source("mir", 9, 50));
    let inputs = Inputs { sources: vec![nir.clone(), mir.clone()], ..Inputs::default() };
    let Loaded { schema, dataset, .. } = load(&inputs, &spec(json!({"target": "y"})), &[]).unwrap();
    assert_eq!(load_new(&schema, &[mir, nir.clone()], None).unwrap().dataset.features, dataset.features);
    assert_refused(load_new(&schema, &inputs.sources[..1], None), "missing_source", &["`mir`"]);
    assert_refused(
        load_new(&schema, &[nir.clone(), source("mri", 9, 50)], None),
        "unknown_source",
        &["`mri`", "mir=FILE"],
    );
    let partial = load_new(&schema, &[nir, source("mir", 8, 50)], None).unwrap();
    assert!(partial.listing.len() == 8 && partial.notes[0].contains("`s8`"), "{:?}", partial.notes);
}

#[test]
fn a_column_that_the_pipeline_routes_by_must_be_there() {
    let schema = InputSchema { routed_by: vec!["site".into()], ..trained_on("a,b,c") };
    assert_eq!(read(&schema, "site,a,b,c\nnorth,1,2,3").unwrap().dataset.cohort.metadata["site"].names, ["north"]);
    assert_refused(read(&schema, "a,b,c\n1,2,3"), "missing_column", &["`site`"]);
}

#[test]
fn another_id_column_names_the_rows_and_changes_are_noted() {
    let schema = trained_on("a,b,c");
    for (header, [first, second], expected) in [
        ("Name", ["x", "z"], ["x", "z"]),
        ("", ["x", "z"], ["x", "z"]),
        ("", ["0", "1"], ["1", "2"]),
        ("sample_no", ["4", "4"], ["1", "2"]),
    ] {
        let data = read(&schema, &format!("{header},a,b,c\n{first},1,2,3\n{second},4,5,6")).unwrap();
        assert_eq!(data.dataset.cohort.sample_ids, expected);
        assert_noted(&data.notes, &["`id`", "--sample"]);
    }
    let notes = read(&schema, "id,a,b,c\nx,1,,3\nx,4,5,6").unwrap().notes;
    assert_noted(&notes, &["Missing cells (1) in `b`"]);
}

#[test]
fn headers_may_be_rounded_but_not_shifted() {
    let schema = trained_on("798.892,800.8215,802.751");
    assert_eq!(values(read(&schema, "id,798.89,800.82,802.75\na,1,2,3")), [1.0, 2.0, 3.0]);
    for header in ["798.91,800.84,802.77", "799,801,803"] {
        assert_refused(read(&schema, &format!("id,{header}\na,1,2,3")), "missing_column", &["798.892"]);
    }
    let gap = read(&schema, "id,798.89,800.82,802.75\na,1,,3").unwrap_err();
    assert!(gap.code == "gap_in_spectrum" && !gap.remediation_hint.contains("--ignore"));
}

#[test]
fn negative_positions_may_be_spelt_as_r_does() {
    let headers = |spell: fn(i32) -> String| joined((-5..15).map(|at| spell(10 * at)));
    let [plain, of_r] = [headers(|at| at.to_string()), headers(|at| format!("X{at}").replace('-', "."))]
        .map(|header| text(&format!("y,{header}"), 9, |row| format!("{},{}", fat(row), scan(row, 0))));
    let [trained, from_r] = [&plain, &of_r].map(|table| load_text(table, json!({"target": "y"})).unwrap());
    assert_eq!(trained.dataset, from_r.dataset);
    assert_eq!(values(read(&trained.schema, &of_r)), values(read(&from_r.schema, &plain)));
}
