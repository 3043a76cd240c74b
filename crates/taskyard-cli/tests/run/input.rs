//! Lists as people save them.

use crate::support::{Place, numbers};

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn every_way_of_saving_a_list_gives_the_same_items() {
    let place = Place::new();
    for (options, [first, second]) in [("", ["a b", "ü𝄞"]), ("--jsonl", ["\"a b\"", "\"ü𝄞\""])]
    {
        let windows = format!("\u{feff}{first}\r\n\r\n{second}\r\n");
        for list in [
            format!("{first}\n{second}").into_bytes(),
            format!("\n{first}\n \t\n{second}\n\n").into_bytes(),
            format!("\u{feff}{first}\n\u{feff}{second}\n").into_bytes(),
            utf16(&windows, u16::to_le_bytes),
            utf16(&windows, u16::to_be_bytes),
            windows.clone().into_bytes(),
        ] {
            place.write("list", &list);
            for source in ["", "-a list"] {
                let ended =
                    place.run(&format!("-k {options} {source}"), &["printf", "<%s>"], &list);
                assert_eq!(ended.ok(), "<a b><ü𝄞>", "{}", list.escape_ascii());
            }
        }
    }
}

#[test]
fn with_nul_bytes_nothing_else_is_special() {
    let ended = Place::new().run("-0 -k", &["printf", "<%s>"], "\u{feff}a\r\n\0\0 \0b");
    assert_eq!(ended.ok(), "<\u{feff}a\r\n>< ><b>");
}

#[test]
fn empty_input_runs_nothing() {
    for input in ["", "\n\r\n", "\u{feff}"] {
        let ended = Place::new().run("", &["false"], input);
        assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (Some(0), "", ""));
    }
}

#[test]
fn a_bad_item_is_reported_with_its_line_and_the_rest_run() {
    let (long, endless) = ("x".repeat(3 << 20), "y".repeat(17 << 20));
    let ended = Place::new().run("-k", &["echo"], format!("a\n{long}\n{endless}\nb\0c\nd\re\nf\n"));
    assert!(ended.stderr.len() < 2000);
    let problems = [
        "line 2 (xxx",
        "Argument list too long",
        "line 3 (yyy",
        "longer than 16",
        "line 4 (b\\0c): the line has a NUL byte",
        "line 5 (d\\re): the line has a carriage return",
    ];
    assert_eq!(ended.with(1, &problems), "a\nf\n");
}

#[test]
fn a_list_that_cannot_be_read_is_named() {
    let place = Place::new();
    place.run("-a absent", &["true"], "").with(1, &["cannot read `absent`: No such file"]);
    place.run("-a .", &["true"], "").with(1, &["cannot read `.`: is a directory"]);
}

#[test]
fn output_and_progress_do_not_wait_for_more_input() {
    let place = Place::new();
    let mut running = place.start("--progress-every 10ms", &["echo"], "1\n");
    place.wait_for("stdout", "1\n");
    place.wait_for("stderr", "1 succeeded");
    running.feed("2\n");
    assert_eq!(running.end().with(0, &["2 succeeded"]), numbers(2));
}

#[test]
fn a_long_file_is_counted_though_it_is_not_held() {
    let place = Place::new();
    place.write("list", format!("{}\n\n", "x".repeat(1000)).repeat(40_000));
    let _running = place.start("-a list --progress-every 10ms", &["sh", "-c", "sleep 300"], "");
    place.wait_for("stderr", "0% of 40000");
}
