//! One suite, run on every backend. OpenCL is required. CUDA is skipped aloud where there is no GPU, unless
//! `LEAKLINE_REQUIRE_CUDA` is set.

mod blocks;
#[path = "../../examples/kit/mod.rs"]
mod kit;
mod native;
mod streams;
mod torch;
mod windows;

use kit::Device;
use leakline_pool::{Config, Error, Pool, Stream};
use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex};

const MIB: usize = 1 << 20;

type Kit = Arc<dyn Device>;

/// A pool that can hold one chunk of 1 MiB, and streams of it.
fn small_pool<const N: usize>(kit: &Kit) -> (Pool, [Stream; N]) {
    let pool = kit.pool(Config { budget_bytes: MIB, chunk_bytes: MIB });
    let streams = std::array::from_fn(|_| pool.stream().unwrap());
    (pool, streams)
}

fn on_opencl(test: impl FnOnce(Arc<kit::opencl::Kit>)) {
    static KIT: LazyLock<Arc<kit::opencl::Kit>> =
        LazyLock::new(|| Arc::new(kit::opencl::Kit::new().expect("scripts/test installs PoCL")));
    test(KIT.clone());
}

fn on_cuda(test: impl FnOnce(Arc<kit::cuda::Kit>)) {
    static KIT: LazyLock<Result<Arc<kit::cuda::Kit>, Error>> = LazyLock::new(|| kit::cuda::Kit::new().map(Arc::new));
    // A held stream stalls every `cuMemFree` on the device, and so would stall the other tests.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    match &*KIT {
        Ok(kit) => test(kit.clone()),
        Err(Error::Unavailable { why, .. }) if std::env::var_os("LEAKLINE_REQUIRE_CUDA").is_none() => {
            let line = format!("SKIPPED for lack of a GPU: {}: {why}\n", std::thread::current().name().unwrap());
            // Past the test runner's capture.
            std::io::stderr().write_all(line.as_bytes()).unwrap();
        }
        Err(error) => panic!("{error}"),
    }
}

fn on_host(test: impl FnOnce(Kit)) {
    test(Arc::new(kit::host::Kit::PROMPT));
}

fn on_delayed(test: impl FnOnce(Kit)) {
    test(Arc::new(kit::host::Kit::DELAYED));
}

/// Makes a test of each function for each backend.
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {
        crate::on_every_backend!(host by on_host: $($test)*);
        crate::on_every_backend!(delayed by on_delayed: $($test)*);
        crate::on_every_backend!(opencl by on_opencl: $($test)*);
        crate::on_every_backend!(cuda by on_cuda: $($test)*);
    };
    ($backend:ident by $run:ident: $($test:ident)*) => {
        mod $backend {
            $(#[test]
            fn $test() {
                crate::$run(|kit| super::$test(kit));
            })*
        }
    };
}

pub(crate) use on_every_backend;
