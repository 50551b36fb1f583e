//! The memory of the new process.

use std::mem::{MaybeUninit, zeroed};
use std::ptr::null_mut;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::Debug::{ReadProcessMemory, WriteProcessMemory};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_FREE, MEM_RESERVE, MEMORY_BASIC_INFORMATION, PAGE_READWRITE, VirtualAllocEx, VirtualProtectEx,
    VirtualQueryEx,
};

/// Memory is reserved at multiples of this.
const GRANULE_BYTES: usize = 64 << 10;

/// A process that has not begun to run. Any change to its memory is harmless to the calling one.
#[derive(Clone, Copy)]
pub struct Remote(pub HANDLE);

impl Remote {
    /// # Safety
    /// Any bytes must be a valid `T`.
    pub unsafe fn read<T>(self, address: usize) -> Option<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the call fills all of the value if it succeeds, and the caller vouches for the bytes.
        unsafe {
            let is_read =
                ReadProcessMemory(self.0, address as _, value.as_mut_ptr().cast(), size_of::<T>(), null_mut());
            (is_read != 0).then(|| value.assume_init())
        }
    }

    pub fn write<T>(self, address: usize, value: &T) -> Option<()> {
        // SAFETY: in this process it only reads the value.
        let is_written =
            unsafe { WriteProcessMemory(self.0, address as _, (&raw const *value).cast(), size_of::<T>(), null_mut()) };
        (is_written != 0).then_some(())
    }

    /// Writes to pages that are read-only, and leaves them so.
    pub fn overwrite<T>(self, address: usize, value: &T) -> Option<()> {
        let protect = |new| {
            let mut old = 0;
            // SAFETY: in this process it only writes to `old`.
            (unsafe { VirtualProtectEx(self.0, address as _, size_of::<T>(), new, &mut old) } != 0).then_some(old)
        };
        let protection = protect(PAGE_READWRITE)?;
        let written = self.write(address, value);
        protect(protection);
        written
    }

    /// Its regions from an address on.
    pub fn regions(self, mut address: usize) -> impl Iterator<Item = MEMORY_BASIC_INFORMATION> {
        std::iter::from_fn(move || {
            // SAFETY: all zeros is a valid description, and the call is given its size.
            let region = unsafe {
                let mut region: MEMORY_BASIC_INFORMATION = zeroed();
                (VirtualQueryEx(self.0, address as _, &mut region, size_of_val(&region)) != 0).then_some(region)?
            };
            address = region.BaseAddress as usize + region.RegionSize;
            Some(region)
        })
    }

    /// New memory whose distance above `base` fits into 31 bits.
    pub fn allocate_above(self, base: usize, bytes: usize) -> Option<usize> {
        let free = self.regions(base).filter(|region| region.State == MEM_FREE);
        let places = free.map(|region| (region.BaseAddress as usize).next_multiple_of(GRANULE_BYTES));
        places.take_while(|place| place - base + bytes < i32::MAX as usize).find(|&place| {
            // SAFETY: it changes only the other process.
            !unsafe { VirtualAllocEx(self.0, place as _, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) }.is_null()
        })
    }
}
