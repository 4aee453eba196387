use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A shared library with extensions. It is native code, with all the rights of the pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plugin {
    /// An image that holds the file, and needs nothing else. Absent: the pod's own image, or one of
    /// its volumes. `querycluster local` ignores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024), pattern(r"^\S+$"))]
    pub image: Option<String>,
    /// The file's absolute path.
    #[schemars(length(max = 1024), pattern(r"^(/[^/\x00]+)+$"))]
    pub path: String,
}
