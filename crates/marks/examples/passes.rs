//! Leaks 4 KiB in each of eight marked passes, beside a log that grows on purpose.

fn main() {
    let mut log = Vec::new();
    leakline_marks::phase(c"frames");
    for frame in 0..8 {
        std::mem::forget(std::hint::black_box(vec![1u8; 4096]));
        {
            let _ignored = leakline_marks::ignore();
            log.push(format!("frame {frame}"));
        }
        leakline_marks::end_pass();
    }
    println!("{} frames, watched: {}", log.len(), leakline_marks::is_watching());
}
