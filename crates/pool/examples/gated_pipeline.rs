//! Hands over all the work for 20 frames before any frame has arrived. Each frame's jobs wait behind a gate.
//!
//! The driver never has more than 16 jobs, and a job has no device memory until it is launched.
//!
//!     cargo run -p leakline-pool --example gated_pipeline -- opencl    # or cuda, or host

mod kit;

use leakline_pool::{Config, Gate, Window};
use std::sync::Arc;

const FRAMES: u32 = 20;
const TILES: u32 = 500;
const TILE_WORDS: u32 = 4096;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = kit::from_arguments()?;
    let pool = device.pool(Config { budget_bytes: 1 << 20, ..Config::default() });
    let stream = pool.stream()?;
    let tally = Arc::new(kit::Tally::new(&stream)?);

    let results = tally.clone();
    let window = Window::new(&stream, 16, move |stream, tile: u32| {
        let pixels = stream.alloc(4 * TILE_WORDS as usize)?;
        device.fill(&pixels, tile)?;
        Ok(device.check(&pixels, tile, &results)?)
    })?;

    let arrivals: Vec<Gate> = (0..FRAMES).map(|_| Gate::new()).collect();
    for (frame, arrival) in (0..).zip(&arrivals) {
        let arrived = arrival.fence();
        (0..TILES).try_for_each(|tile| window.submit_after(&arrived, frame * TILES + tile))?;
    }
    println!("Before the first frame: {:?}", window.progress());
    for arrival in arrivals {
        std::thread::sleep(std::time::Duration::from_millis(5));
        arrival.open();
    }
    window.finish()?;
    println!("After the last:         {:?}", window.progress());

    assert_eq!(tally.read()?, [0, FRAMES * TILES * TILE_WORDS], "wrong words, and words checked");
    println!("Every tile is right, in {} KiB of memory.", pool.stats().peak_reserved_bytes >> 10);
    Ok(())
}
