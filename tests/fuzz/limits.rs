//! What is past the limits is refused, and what is just within them is reported.

use crate::files::{FIRST_LINE, packed};
use crate::use_fully;
use flate2::{Compression, write::GzEncoder};
use leakline_recording::{ReadError, Recording, read};
use std::io::{self, Read, Write};

const START: [&str; 3] = [r#"{"run":{}}"#, r#"{"frame":{}}"#, r#"{"process":{"is_root":true}}"#];

fn after_the_start(lines: &[String]) -> Result<Recording, ReadError> {
    read(&packed(START.into_iter().chain(lines.iter().map(String::as_str)))[..])
}

fn site(stack: &str, points: &str, more: &str) -> String {
    format!(
        r#"{{"site":[0,{{"resource":"cl_mem","stack":[{stack}],"points":[{points}],"peak":[0,0],"bursts":1{more}}}]}}"#
    )
}

fn list(item: &str, count: usize) -> String {
    vec![item; count].join(",")
}

/// A file without end, in which one line comes again and again.
struct Endless(GzEncoder<Vec<u8>>, Vec<u8>);

impl Read for Endless {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.0.get_ref().is_empty() {
            self.0.write_all(&self.1)?;
        }
        let waiting = self.0.get_mut();
        let length = waiting.as_slice().read(out)?;
        Ok(waiting.drain(..length).len())
    }
}

#[test]
fn a_bomb_is_refused() {
    for piece in [" ".to_owned(), "{\"frame\":{}}\n".into(), "{\"process\":{}}\n".into(), site("0", "", "") + "\n"] {
        let mut stream = GzEncoder::new(FIRST_LINE.to_vec(), Compression::default());
        START.iter().for_each(|line| writeln!(stream, "{line}").unwrap());
        // It would be cut short here, if it were read this far.
        let bomb = Endless(stream, piece.repeat(1000).into_bytes()).take(1 << 20);
        assert!(matches!(read(bomb), Err(ReadError::TooLarge(_))), "{piece}");
    }
}

#[test]
fn a_record_with_too_many_parts_is_refused() {
    let timeline = format!(r#"{{"process":{{"timeline":[{}]}}}}"#, list("{}", 1_000_000));
    for line in [timeline, site(&list("0", 100_000), "", ""), site("0", &list("[1,1,1,1,1,1]", 2000), "")] {
        assert!(matches!(after_the_start(&[line]), Err(ReadError::TooLarge(_))));
    }
}

#[test]
fn a_site_with_too_many_looks_or_cohorts_or_with_looks_out_of_order_is_refused() {
    let with = |more: String| after_the_start(&[site("0", "", &more)]);
    let resident = |count| format!(r#","resident":[{}]"#, list("[1,1]", count));
    let left = |count| format!(r#","ages":{{"left":[{}]}}"#, list("[1,[1,1]]", count));
    assert!(with(resident(1024) + &left(1024)).is_ok());
    for more in [resident(1025), left(1025)] {
        assert!(matches!(with(more), Err(ReadError::TooLarge(_))));
    }
    assert!(matches!(with(r#","resident":[[2,1],[1,1]]"#.into()), Err(ReadError::Damaged(_))));
}

#[test]
fn a_long_name_in_many_stacks_is_refused() {
    let frame = format!(r#"{{"frame":{{"function":"{}"}}}}"#, "x".repeat(1 << 20));
    assert!(matches!(after_the_start(&[frame, site(&list("1", 10_000), "", "")]), Err(ReadError::TooLarge(_))));
}

#[test]
fn a_stack_may_share_only_frames_that_are_there_and_not_without_end() {
    let branch = |shared: &str| site("0", "", "").replace(r#"{"site":[0,"#, &format!(r#"{{"branch":[0,{shared},"#));
    let first = site(&list("0", 16_000), "", "");
    assert_eq!(after_the_start(&[first.clone(), branch("[0,5]")]).unwrap().processes[0].sites[1].stack.len(), 6);
    for shared in ["[1,5]", "[0,16001]"] {
        assert!(matches!(after_the_start(&[first.clone(), branch(shared)]), Err(ReadError::Damaged(_))), "{shared}");
    }
    let many = [vec![first], vec![branch("[0,16000]"); 5000]].concat();
    assert!(matches!(after_the_start(&many), Err(ReadError::TooLarge(_))));
}

#[test]
fn what_is_no_number_is_refused_and_nesting_is_passed_over() {
    for seconds in ["NaN", "1e999", "null", "\"1\""] {
        let line = format!(r#"{{"run":{{"seconds":{seconds}}}}}"#);
        assert!(matches!(after_the_start(&[line]), Err(ReadError::Damaged(_))), "{seconds}");
    }
    let nested = |field| format!(r#"{{"run":{{"{field}":{}{}}}}}"#, "[".repeat(200_000), "]".repeat(200_000));
    assert!(matches!(after_the_start(&[nested("command")]), Err(ReadError::Damaged(_))));
    assert!(after_the_start(&[nested("from_a_later_version")]).is_ok());
}

#[test]
fn cycles_and_long_chains_of_keepers_are_reported() {
    let points: Vec<_> = (1..40).map(|n| format!("{:?}", [n * 10, n, n, n * 100, n - 1, (n - 1) * 100])).collect();
    for count in [1, 2, 3000] {
        let links = |index| format!(r#","keeper":{{"object":{0}}},"origin":{0}"#, (index + 1) % count);
        let mut lines: Vec<_> = (0..count).map(|index| site("0", &points.join(","), &links(index))).collect();
        lines.push(site("0", &points.join(","), ""));
        let recording = after_the_start(&lines).unwrap();
        assert_ne!(use_fully(&recording, &recording), leakline_verdict::Verdict::Clean);
    }
}
