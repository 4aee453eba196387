//! Status conditions, and the Events that announce them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};

use crate::MANAGER;
use crate::control::Object;

const MAX_MESSAGE_BYTES: usize = 8000;
const MAX_NOTE_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    // All is well.
    Available,
    Valid,
    Settled,
    Suspended,
    NoWorkersRequested,
    Asleep,
    Succeeded,
    // On its way.
    Starting,
    Updating,
    Validating,
    WaitingForCluster,
    Running,
    Retrying,
    // Somebody has to act.
    InvalidSpec,
    MissingReference,
    NameConflict,
    ServingLastGoodConfig,
    Unschedulable,
    ImagePullFailed,
    MountFailed,
    PodCrashed,
    PodRefused,
    CoordinatorUnreachable,
    QueryFailed,
    OutcomeUnknown,
    TimedOut,
    Cancelled,
}

impl Reason {
    pub fn needs_attention(self) -> bool {
        self as u8 >= Self::InvalidSpec as u8
    }

    pub fn is(self, condition: &Condition) -> bool {
        condition.reason == format!("{self:?}")
    }
}

/// Why something is as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub reason: Reason,
    pub message: String,
}

impl Cause {
    pub fn new(reason: Reason, message: impl ToString) -> Self {
        Self { reason, message: message.to_string() }
    }
}

/// A condition, without its times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: &'static str,
    /// `None` is Unknown.
    pub holds: Option<bool>,
    pub cause: Cause,
}

impl Finding {
    pub fn new(kind: &'static str, holds: bool, cause: Cause) -> Self {
        Self { kind, holds: Some(holds), cause }
    }

    fn status(&self) -> &'static str {
        self.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" })
    }

    /// Keeps the time of the last transition, so that an unchanged finding is an unchanged condition.
    pub fn condition(&self, earlier: &[Condition], generation: Option<i64>, now: Timestamp) -> Condition {
        let unchanged = find(earlier, self.kind).filter(|earlier| earlier.status == self.status());
        Condition {
            type_: self.kind.to_owned(),
            status: self.status().to_owned(),
            reason: format!("{:?}", self.cause.reason),
            message: shortened(&self.cause.message, MAX_MESSAGE_BYTES),
            observed_generation: generation,
            last_transition_time: unchanged.map_or(Time(now), |earlier| earlier.last_transition_time.clone()),
        }
    }

    pub fn is_news(&self, earlier: &[Condition]) -> bool {
        find(earlier, self.kind)
            .is_none_or(|earlier| earlier.status != self.status() || !self.cause.reason.is(earlier))
    }
}

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

fn shortened(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

/// An Event only repeats what the status says, so failing to send one fails nothing.
pub async fn announce(client: &Client, object: &impl Object, cause: &Cause) {
    let event = Event {
        type_: if cause.reason.needs_attention() { EventType::Warning } else { EventType::Normal },
        reason: format!("{:?}", cause.reason),
        note: Some(shortened(&cause.message, MAX_NOTE_BYTES)),
        action: "Reconcile".to_owned(),
        secondary: None,
    };
    tracing::info!(kind = %kind_of(object), name = object.meta().name, namespace = object.meta().namespace, reason = event.reason, "{}", cause.message);
    // A recorder that is kept would fold this into an earlier Event of its reason, and lose the note.
    if let Err(error) =
        Recorder::new(client.clone(), MANAGER.into()).publish(&event, &object.object_ref(&())).await
    {
        tracing::warn!(%error, "cannot send an Event");
    }
}

fn kind_of<K: Object>(_: &K) -> String {
    K::kind(&()).into_owned()
}
