//! A query's session as its history shows it: who set each entry, who locked it, and what it overrode.

use querycluster_config::{Entry, EntryKind, Level, Session, Source};
use serde::{Deserialize, Serialize};

use super::shortened;

/// Of a setting's or a header's value.
const MAX_VALUE_BYTES: usize = 256;

/// Coordinators of different releases exchange it, so fields are only ever added.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SessionEntry {
    kind: String,
    name: String,
    value: Option<String>,
    source: String,
    source_name: String,
    locked: bool,
    locked_by: Option<Source>,
    /// A lock on what no layer has set. Its source is the layer that locked it.
    is_unset: bool,
    overrode: Option<Overridden>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Overridden {
    source: Source,
    value: Option<String>,
}

/// `earlier` are the sessions that it was merged from, the latest first.
pub(super) fn entries(session: &Session, earlier: &[&Session]) -> Vec<SessionEntry> {
    let set = session.entries().map(|entry| SessionEntry {
        value: entry.value.map(|value| shortened(value, MAX_VALUE_BYTES)),
        overrode: overridden(&entry, earlier),
        ..SessionEntry::new(entry.kind, entry.name, entry.source, lock_on(session, &entry))
    });
    let locks = [
        (EntryKind::Extension, &session.locked_extensions),
        (EntryKind::Setting, &session.locked_settings),
        (EntryKind::Header, &session.locked_headers),
    ];
    let unset = locks.into_iter().flat_map(|(kind, locks)| locks.iter().map(move |lock| (kind, lock)));
    let unset = unset
        .filter(|(kind, (name, _))| {
            !session.entries().any(|entry| entry.kind == *kind && entry.name == *name)
        })
        .map(|(kind, (name, by))| SessionEntry {
            is_unset: true,
            ..SessionEntry::new(kind, name, by, Some(by))
        });
    set.chain(unset).collect()
}

impl SessionEntry {
    fn new(kind: EntryKind, name: &str, source: &Source, locked_by: Option<&Source>) -> Self {
        Self {
            kind: kind.as_str().to_owned(),
            name: name.to_owned(),
            source: source.level.as_str().to_owned(),
            source_name: source.name.clone(),
            locked: locked_by.is_some(),
            locked_by: locked_by.cloned(),
            ..Self::default()
        }
    }

    /// A header may be a credential, which must not be stored.
    pub fn forget_secret(&mut self) {
        if self.kind == EntryKind::Header.as_str() {
            self.value = None;
            self.overrode.iter_mut().for_each(|earlier| earlier.value = None);
        }
    }
}

fn lock_on<'a>(session: &'a Session, entry: &Entry) -> Option<&'a Source> {
    match entry.kind {
        EntryKind::Extension => session.locked_extensions.get(entry.name),
        EntryKind::Setting => session.setting_lock(entry.name),
        EntryKind::Header => session.locked_headers.get(entry.name),
    }
}

fn overridden(entry: &Entry, earlier: &[&Session]) -> Option<Overridden> {
    let is_same = |other: &Entry| other.kind == entry.kind && other.name == entry.name;
    let mut before = earlier.iter().filter_map(|session| session.entries().find(is_same));
    let other = before.find(|other| other.source != entry.source)?;
    // What a profile covers up may be a secret. What a request does, its user could have seen by not setting it.
    let value = other.value.filter(|_| entry.source.level == Level::Job);
    Some(Overridden {
        source: other.source.clone(),
        value: value.map(|value| shortened(value, MAX_VALUE_BYTES)),
    })
}
