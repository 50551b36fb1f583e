//! What the agent does as it is loaded.

#[cfg(unix)]
mod linux;
#[cfg(windows)]
mod windows;
