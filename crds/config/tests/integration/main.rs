mod merge;
mod properties;

use querycluster_config::{Level, Source};

fn source(level: Level) -> Source {
    Source::new(level, format!("a-{}", level.as_str()))
}
