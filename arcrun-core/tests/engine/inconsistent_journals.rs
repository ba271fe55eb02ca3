//! Records with a right checksum that no run could have written. Each is damage, and never a panic or an endless wait.

use std::time::Duration;

use arcrun_core::{ErrorKind, Resume};
use serde_json::json;

use crate::support::*;

/// Replaces text in the head of the first record that has it, and makes that record the journal's last.
async fn assert_is_damage(written: &str, impossible: &str) {
    let world = World::new();
    let flow = ["input >> FOREACH x >> each", "each >> PIPE >> second", "input >> PIPE >> done"];
    let config = json!({"each": {}, "second": {"fail": true, "policy": {"retry": {"attempts": 2, "delay": "1ms"}}}});
    world.engine().run(run(&workflow(&flow, config)).input(json!({"xs": [1]}))).await.unwrap();

    let sql = world.sql();
    let json_of = |frame: Vec<u8>| String::from_utf8(frame[5..].into()).unwrap();
    let first = "SELECT place, head, summary FROM records, executions WHERE instr(head, ?) ORDER BY place";
    let (place, head, summary): (i64, _, _) = sql.query_row(first, [written.as_bytes()], |row| row.try_into()).unwrap();
    let (position, head) = (place % (1 << 32), json_of(head).replace(written, impossible));
    sql.execute("UPDATE records SET head = ? WHERE place = ?", (frame(position, 1, &head), place)).unwrap();
    sql.execute("DELETE FROM records WHERE place > ?", [place]).unwrap();
    let cut = "UPDATE executions SET status = 'running', length = ?, summary = ?";
    sql.execute(cut, (position + 1, frame(position + 1, 1, &json_of(summary)))).unwrap();

    let engine = world.engine();
    let resumed = tokio::time::timeout(Duration::from_secs(60), engine.resume(Resume::new("x"))).await;
    let error = resumed.expect("it waits for ever").expect_err(impossible);
    assert!(error.kind() == ErrorKind::Damaged && error.message().contains(&format!("record {position} ")), "{error}");
}

#[tokio::test]
async fn a_value_out_of_its_range_is_damage() {
    let attempt = r#""second[0]","attempt":{"number":"#;
    for number in ["0", "4294967295", r#"1,"crashes":4294967295"#] {
        assert_is_damage(&format!("{attempt}1"), &format!("{attempt}{number}")).await;
    }
    assert_is_damage(r#""generation":0"#, r#""generation":4294967295"#).await;
    assert_is_damage(r#""count":1"#, r#""count":4294967295"#).await;
    assert_is_damage(r#""ended":{"status":"failed""#, r#""ended":{"status":"running""#).await;
}

#[tokio::test]
async fn a_step_with_too_few_items_is_damage() {
    assert_is_damage(r#""finished":{"step":"second[0]""#, r#""finished":{"step":"second""#).await;
    assert_is_damage(r#""finished":{"step":"each[0]""#, r#""finished":{"step":"each""#).await;
}

#[tokio::test]
async fn edges_left_unsettled_or_settled_early_are_damage() {
    assert_is_damage(r#""each[0]","edges":["taken"]"#, r#""each[0]","edges":[]"#).await;
    assert_is_damage(r#""input","edges":["taken"]"#, r#""input","edges":["taken","taken"]"#).await;
}

#[tokio::test]
async fn a_decision_that_was_not_due_is_damage() {
    assert_is_damage(r#""loop_ended":{"#, r#""repeated":{"#).await;
    assert_is_damage(r#""loop_ended":{"#, r#""started":{"attempt":{"number":1,"key":0},"#).await;
}
