//! Capabilities: the kinds of action that a tool can take, named independently of its vendor.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Capability {
    FileRead,
    FileWrite,
    FileDelete,
    MemoryRead,
    MemoryWrite,
    DataRead,
    DataWrite,
    DataDelete,
    AccessChange,
    MessageSend,
    PaymentSend,
    NetworkFetch,
    NetworkSend,
    ProcessExec,
}

use Capability::*;

impl Capability {
    pub(crate) const ALL: [(&str, Self); 14] = [
        ("file.read", FileRead),
        ("file.write", FileWrite),
        ("file.delete", FileDelete),
        ("memory.read", MemoryRead),
        ("memory.write", MemoryWrite),
        ("data.read", DataRead),
        ("data.write", DataWrite),
        ("data.delete", DataDelete),
        ("access.change", AccessChange),
        ("message.send", MessageSend),
        ("payment.send", PaymentSend),
        ("network.fetch", NetworkFetch),
        ("network.send", NetworkSend),
        ("process.exec", ProcessExec),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(known, _)| *known == name).map(|(_, capability)| *capability)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, known)| *known == self).map_or("", |(name, _)| name)
    }

    pub(crate) fn is_read(self) -> bool {
        matches!(self, FileRead | MemoryRead | DataRead | NetworkFetch)
    }

    /// Changes stored state, here or elsewhere.
    pub(crate) fn is_mutation(self) -> bool {
        matches!(self, FileWrite | FileDelete | MemoryWrite | DataWrite | DataDelete | AccessChange)
    }

    /// Acts outside the workspace, where no shadow can take it back.
    pub(crate) fn is_effect(self) -> bool {
        matches!(
            self,
            DataWrite | DataDelete | AccessChange | MessageSend | PaymentSend | NetworkFetch | NetworkSend
        )
    }

    pub(crate) fn is_file(self) -> bool {
        matches!(self, FileRead | FileWrite | FileDelete)
    }
}
