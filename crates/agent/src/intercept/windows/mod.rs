//! On Windows each import names its library, so exporting a name catches nothing. Instead every module's [`imports`] are
//! pointed at stubs and hooks as it is loaded, and [`lookup`] hands those out for `GetProcAddress`.

mod imports;
mod lookup;
pub mod resolve;

pub use imports::bind_all_modules;
pub use lookup::SystemHooks;
