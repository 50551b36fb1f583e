//! The walks that one search makes to find Python's names for its leaks.

use crate::leaks::{Leaks, Samples, sample_of};
use crate::python::Python;
use crate::walk::{Walk, Ways};
use crate::{Failure, Reach, Request};
use leakline_recording::{HeldBy, Site, SiteId};
use std::collections::BTreeMap;

/// A running program can replace the head of a chain just as it is read. So the first walk is made up to this often,
/// while all have taken fewer than so many steps, which is about a second.
const MAX_TRIES: usize = 4;
const MAX_STEPS_TRIED: usize = 300_000;

/// The holders that have been found, by site.
pub type Named = BTreeMap<SiteId, HeldBy>;

pub struct Naming<'a> {
    pub request: &'a Request<'a>,
    pub python: &'a Python<'a>,
    pub leaks: &'a Leaks<'a>,
    /// Says whether a global variable has the block at an address.
    pub is_globals: &'a dyn Fn(u64) -> bool,
}

impl Naming<'_> {
    /// What the user's variables hold by real references. In a running program this comes before any guess, which
    /// would otherwise fill the place of a way that was broken only for a moment.
    pub fn without_guesses(&self, samples: &Samples) -> Result<Named, Failure> {
        let (mut names, mut open, mut steps) = (Named::new(), samples.clone(), 0);
        for _ in 0..MAX_TRIES {
            if open.is_empty() || steps > MAX_STEPS_TRIED {
                break;
            }
            let walk = self.walk(&open, Ways::All, Reach::RealReferences)?;
            steps += walk.steps_taken();
            let mut reached = open.clone();
            reached.retain(|_, sample| walk.has_reached_most_of(sample));
            names.extend(self.holders(walk, &reached)?);
            open.retain(|site, _| !reached.contains_key(site));
        }
        Ok(names)
    }

    /// What holds some samples, by any way within the request's reach.
    pub fn with_guesses(&self, samples: &Samples) -> Result<Named, Failure> {
        if samples.is_empty() {
            return Ok(Named::new());
        }
        self.holders(self.walk(samples, Ways::All, self.request.reach)?, samples)
    }

    /// The holders that a walk has found. What a bounded container has may be in another too, and then that one keeps
    /// it after the first has let go. So for such samples there is a second walk, which avoids bounded containers.
    /// Likewise, a container of the user's says more than one object from which guesses lead to all the others.
    fn holders(&self, walk: Walk, samples: &Samples) -> Result<Named, Failure> {
        let mut names = self.names(&walk, samples);
        let mut in_bounded = samples.clone();
        in_bounded.retain(|_, sample| walk.went_through_bounded(sample));
        let mut behind_lone = samples.clone();
        behind_lone.retain(|_, sample| walk.went_through_lone_object(sample));
        let through_entries = Ways::ThroughEntries(walk.cost_reached);
        let has_notebook = walk.has_notebook();
        drop(walk);
        if !behind_lone.is_empty() {
            let walk = self.walk(&behind_lone, through_entries, self.request.reach)?;
            let names_entries =
                |held_by: &HeldBy| held_by.path[0].name.as_ref().is_some_and(|name| name.contains("[…]"));
            let found = self.names(&walk, &behind_lone).into_iter();
            names.extend(found.filter(|(_, held_by)| held_by.is_of_most() && names_entries(held_by)));
        }
        if !in_bounded.is_empty() {
            let walk = self.walk(&in_bounded, Ways::Unbounded, self.request.reach)?;
            names.extend(self.names(&walk, &in_bounded).into_iter().filter(|(_, held_by)| held_by.is_of_most()));
        }
        if has_notebook {
            names.extend(self.in_results(samples)?);
        }
        Ok(names)
    }

    /// A cell may make a large table anew in each run, and have a few of its rows for a result. A sample then leads to
    /// the newest table, though it is the results that keep the older rows. So all objects of such sites are looked for
    /// from the notebook's cache of results, which is their holder if it has about as many as have piled up.
    fn in_results(&self, samples: &Samples) -> Result<Named, Failure> {
        let site = |id: SiteId| &self.leaks.process.sites[id as usize];
        let is_mostly_new = |&id: &SiteId| (1..site(id).left().objects / 2).contains(&piled_up(site(id)));
        let objects = self.leaks.objects_of(&Vec::from_iter(samples.keys().copied().filter(is_mostly_new)));
        if objects.is_empty() {
            return Ok(Named::new());
        }
        let walk = self.walk(&objects, Ways::FromResults, self.request.reach)?;
        let mut reached: Samples = objects.iter().map(|(&id, nodes)| (id, walk.reached_of(nodes))).collect();
        reached.retain(|&id, nodes| nodes.len() as u64 * 4 >= piled_up(site(id)) * 3);
        reached.values_mut().for_each(|nodes| *nodes = sample_of(nodes));
        let mut names = self.names(&walk, &reached);
        // If they all lie in one result, the cache is not what grows.
        let caches = self.request.libraries.result_caches;
        names.retain(|_, held_by| held_by.container_name().is_some_and(|name| caches.has(name)));
        Ok(names)
    }

    fn names(&self, walk: &Walk, samples: &Samples) -> Named {
        samples.iter().filter_map(|(&site, sample)| Some((site, walk.holder(sample, self.is_globals)?))).collect()
    }

    fn walk(&self, samples: &Samples, ways: Ways, reach: Reach) -> Result<Walk<'_>, Failure> {
        Walk::new(self.python, self.leaks, self.request, samples, ways, reach)
    }
}

/// About how many objects a site has kept for good: twice those that survive from the earlier half of its hits.
fn piled_up(site: &Site) -> u64 {
    let Some(ages) = &site.ages else { return 0 };
    let early = ages.survivors.iter().filter(|(cohort, _)| (cohort + 1) * ages.cohort_hits <= site.hits() / 2);
    2 * early.map(|(_, amount)| amount.objects).sum::<u64>()
}
