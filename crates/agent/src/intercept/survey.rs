//! Lists what a machine has of each API, for `leakline doctor`. It lies in the agent so that all that is known of an
//! API is in one folder. The doctor loads the agent into a process of its own for this, and no watched program calls
//! it.

/// Takes one row: a label, a text, and a number of bytes or zero. Each text is a pointer and a length.
pub(super) type Show = extern "C" fn(*const u8, usize, *const u8, usize, u64);

/// Where an API puts the rows that it has for the doctor.
pub struct Survey(pub(super) Show);

impl Survey {
    pub fn row(&self, label: &str, text: &str) {
        self.0(label.as_ptr(), label.len(), text.as_ptr(), text.len(), 0);
    }

    /// Says that an API has no driver, and on Linux which package has one.
    pub fn no_driver(&self, label: &str, text: &str, package: &str) {
        let advice =
            if cfg!(unix) { format!("; on Debian, {package} has one that needs no GPU") } else { String::new() };
        self.row(label, &format!("{text}{advice}"));
    }

    /// A device of the driver or the platform in the row before. `bytes` is zero if its size is not known.
    pub fn device(&self, name: &str, bytes: u64) {
        const LABEL: &str = "  device";
        self.0(LABEL.as_ptr(), LABEL.len(), name.as_ptr(), name.len(), bytes);
    }
}

/// The text in a buffer that a driver has filled, up to its first zero byte.
pub fn text_in(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}
