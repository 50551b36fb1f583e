//! Kernels with their arguments, and the commands that keep objects alive until they have run.

use super::{ObjectId, Objects};
use crate::process::sites::Sites;
use crate::stacks::StackId;
use leakline_model::{Resource, Trait};
use leakline_recording::MisuseKind;
use leakline_wire::Handle;

/// More arguments than any kernel has.
const MAX_ARGUMENTS: u64 = 4096;

impl Objects {
    /// Checks the objects of a call. A launch, which names a kernel and a queue, also uses the kernel's arguments.
    pub fn check_call(&mut self, handles: &[Handle], stack: StackId) {
        handles.iter().for_each(|&handle| self.check(handle, stack));
        if !handles.last().is_some_and(|last| last.has(Trait::RunsKernels)) {
            return;
        }
        let Some(kernel) = handles.first().and_then(|first| self.ids.get(first)) else { return };
        for &(buffer, born) in self.table[kernel.0].arguments.values() {
            if self.ids.get(&buffer).is_none_or(|id| self.table[id.0].born != born) {
                let life = self.misuses.life_of(buffer).unwrap_or_default();
                self.misuses.note_released(MisuseKind::UsedAfterRelease, buffer, stack, life);
            }
        }
    }

    pub fn set_argument(&mut self, kernel: Handle, index: u64, value: Handle, stack: StackId) {
        self.check(kernel, stack);
        // A released buffer's handle may belong to another kind of argument by now.
        let kinds = kernel.resource().and_then(Resource::api).into_iter().flat_map(|api| api.kinds());
        let mut others = kinds.filter(|kind| kind.has(Trait::KernelArgument));
        let is_other = others.any(|other| self.ids.contains_key(&Handle::new(other, value.value())));
        if !is_other {
            self.check(value, stack);
        }
        let born = self.find(value).filter(|_| !is_other && index < MAX_ARGUMENTS).map(|buffer| buffer.born);
        let Some(kernel) = self.find(kernel) else { return };
        kernel.changed_at = stack;
        match born {
            Some(born) => kernel.arguments.insert(index, (value, born)),
            None => kernel.arguments.remove(&index),
        };
    }

    pub fn race(&mut self, handle: Handle, stack: StackId) {
        let (created, other) =
            self.find(handle).map(|object| (object.life.created, object.changed_at)).unwrap_or_default();
        self.misuses.note(MisuseKind::Raced, handle, stack, created, other);
    }

    /// Has a command keep these objects alive, and the arguments of those that are kernels.
    pub fn hold_for_command(&mut self, handles: &[Handle], event: Handle, command: u64) -> Vec<ObjectId> {
        self.find(event).into_iter().for_each(|event| event.command = Some(command));
        let direct = || handles.iter().filter_map(|handle| self.ids.get(handle));
        let arguments = direct().flat_map(|id| self.table[id.0].arguments.values());
        let held: Vec<_> = direct().chain(arguments.filter_map(|(buffer, _)| self.ids.get(buffer))).copied().collect();
        held.iter().for_each(|id| self.table[id.0].commands += 1);
        held
    }

    /// Undoes [`Objects::hold_for_command`].
    pub fn let_go(&mut self, held: Vec<ObjectId>, sites: &mut Sites) {
        for id in held {
            self.table[id.0].commands -= 1;
            self.settle(id, sites);
        }
    }
}
