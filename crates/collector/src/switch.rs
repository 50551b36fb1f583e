//! The collector's side of a dormant process's [`Switch`].

use leakline_platform::attach::SharedPage;
use leakline_wire::attach::Switch;
use std::ffi::CStr;

/// The switches of one process. It has none unless it is dormant.
pub struct Switches(Vec<SharedPage>);

fn switch_in(page: &SharedPage) -> &Switch {
    // SAFETY: a page is large enough and aligned, and a switch is all atomics.
    unsafe { &*page.as_ptr().cast() }
}

impl Switches {
    /// Only those that this user may ring are found.
    pub fn of(pid: u32) -> Switches {
        Switches(SharedPage::all_of(pid).into_iter().filter(|page| switch_in(page).has_label()).collect())
    }

    /// Whether the process can't be woken.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The address that it was last asked to join.
    pub fn last_address(&self) -> Option<String> {
        Some(CStr::from_bytes_until_nul(&switch_in(self.0.first()?).address()).ok()?.to_str().ok()?.into())
    }

    /// Asks the process to join a session.
    pub fn ring(&self, address: &str) {
        self.0.iter().for_each(|page| switch_in(page).ring(address));
    }
}
