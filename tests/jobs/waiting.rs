//! Processes that run beside a test.

use crate::rig::{build, folder, leakline};
use std::path::Path;
use std::process::{Child, Stdio};

/// It gets SIGTERM when the test ends, however that is.
pub struct Beside(pub Child);

impl Drop for Beside {
    fn drop(&mut self) {
        if self.0.try_wait().is_ok_and(|status| status.is_none()) {
            // SAFETY: a plain system call, for a child that has not been reaped.
            unsafe { libc::kill(self.0.id() as i32, libc::SIGTERM) };
            let _ = self.0.wait();
        }
    }
}

/// Runs a program that leaks on the device until `stop` exists in `place`. leakline's stderr goes to `log` there.
pub fn serving(place: &Path, flags: &[&str]) -> Beside {
    build("cc $FLAGS $SRC/serving.c -o serving -lOpenCL");
    let mut command = leakline();
    command.current_dir(place).args(["run", "-o", "live.leakline"]).args(flags).arg(folder().join("serving"));
    Beside(command.stdout(Stdio::null()).stderr(std::fs::File::create(place.join("log")).unwrap()).spawn().unwrap())
}
