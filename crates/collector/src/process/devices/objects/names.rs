//! The names that a program gives its objects for debuggers.

use super::Objects;
use crate::process::sites::Sites;
use leakline_recording::SiteId;
use leakline_wire::Handle;
use rustc_hash::FxHashMap;

/// A site keeps this many different names, which is enough to recognise its objects by.
const NAMES_OF_A_SITE: usize = 3;

/// Puts a name last among the latest ones.
fn add_latest(names: &mut Vec<String>, name: &str) {
    names.retain(|known| known != name);
    names.drain(..names.len().saturating_sub(NAMES_OF_A_SITE - 1));
    names.push(name.to_owned());
}

impl Objects {
    /// An empty name takes the object's name away.
    pub fn name(&mut self, handle: Handle, name: String, sites: &mut Sites) {
        let Some(object) = self.find(handle) else { return };
        if !name.is_empty() {
            add_latest(&mut sites[object.origin].names, &name);
        }
        object.extras.get_or_insert_default().name = name;
    }

    /// For each site that has objects with names left, the names of its latest ones. A site that names objects of
    /// several sorts may keep only one sort, so these say more than the names that it gave last.
    pub fn names_left(&self) -> FxHashMap<SiteId, Vec<String>> {
        let objects = self.table.iter().map(|(_, object)| object);
        let named = objects.filter_map(|object| Some((object.born, object.origin, &object.extras.as_ref()?.name)));
        let mut named: Vec<_> = named.filter(|(.., name)| !name.is_empty()).collect();
        named.sort_unstable();
        let mut names = FxHashMap::<SiteId, Vec<String>>::default();
        for (_, site, name) in named {
            add_latest(names.entry(site).or_default(), name);
        }
        names
    }
}
