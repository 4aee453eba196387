//! Laws of the merge, over seeded random layers drawn from few names so that they collide often.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::collection::btree_map;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use querycluster_config::{Layer, Level, Locks, Session};

use crate::source;

const LEVELS: [Level; 4] = [Level::Platform, Level::Cluster, Level::Profile, Level::Job];
const EXTENSIONS: [&str; 5] = ["a", "b", "c", "d", "e"];
const SETTINGS: [&str; 4] = ["a.x", "a.y", "b.x", "z.x"];
const HEADERS: [&str; 3] = ["x-a", "x-b", "x-c"];

/// Distinct names, in any order. Half of the lists are empty.
fn some(names: &'static [&str], at_most: usize) -> impl Strategy<Value = Vec<String>> {
    let names: Vec<_> = names.iter().map(ToString::to_string).collect();
    prop_oneof![Just(Vec::new()), subsequence(names, 1..=at_most).prop_shuffle()]
}

fn values(names: &'static [&str]) -> impl Strategy<Value = BTreeMap<String, String>> {
    btree_map(select(names).prop_map_into(), select(&["1", "2", ""][..]).prop_map_into(), 0..3)
}

prop_compose! {
    fn any_locks()(
        extensions in some(&EXTENSIONS, 2),
        settings in some(&["a.*", "b.x", "z.x"], 2),
        headers in some(&HEADERS, 2),
    ) -> Locks {
        Locks { extensions, settings, headers }
    }
}

prop_compose! {
    fn any_layer()(
        extensions in some(&EXTENSIONS, 5),
        mut without_extensions in some(&EXTENSIONS, 3),
        settings in values(&SETTINGS),
        headers in values(&HEADERS),
        forward_headers in some(&HEADERS, 2),
        locked in any_locks(),
    ) -> Layer {
        without_extensions.retain(|name| !extensions.contains(name));
        Layer { extensions, without_extensions, settings, headers, forward_headers, locked }
    }
}

/// Calls `check(before, level, layer, after)` for each step of many random merges.
fn for_each_step(check: impl Fn(&Session, Level, &Layer, Option<&Session>)) {
    let config =
        Config { failure_persistence: None, rng_seed: RngSeed::Fixed(6), ..Config::with_cases(2000) };
    let (accepted, refused) = (Cell::new(0), Cell::new(0));
    proptest!(config, |(layers in LEVELS.map(|_| any_layer()))| {
        let mut session = Session::default();
        for (level, layer) in LEVELS.into_iter().zip(layers) {
            let merged = session.clone().merge(&source(level), &layer).ok();
            check(&session, level, &layer, merged.as_ref());
            (if merged.is_some() { &accepted } else { &refused }).update(|count| count + 1);
            session = merged.unwrap_or(session);
        }
    });
    assert!(accepted.get() > 1000 && refused.get() > 1000, "{accepted:?} accepted, {refused:?} refused");
}

#[test]
fn an_empty_layer_changes_nothing() {
    for_each_step(|before, level, _, _| {
        assert_eq!(&before.clone().merge(&source(level), &Layer::default()).unwrap(), before);
    });
}

/// The operator merges the first layers and the coordinator the rest, with JSON between them.
#[test]
fn merging_in_steps_equals_merging_at_once() {
    for_each_step(|before, level, layer, after| {
        let stored: Session = serde_json::from_str(&serde_json::to_string(before).unwrap()).unwrap();
        assert_eq!(stored.merge(&source(level), layer).ok().as_ref(), after);

        let flattened = Session::default().merge(&source(Level::Platform), &before.to_layer()).unwrap();
        let merged = flattened.merge(&source(level), layer).ok();
        assert_eq!(merged.as_ref().map(Session::to_layer), after.map(Session::to_layer));
    });
}

#[test]
fn no_later_layer_defeats_a_lock() {
    for_each_step(|before, _, _, after| {
        let Some(after) = after else { return };
        let locks = before.to_layer().locked;
        for name in &locks.extensions {
            assert_eq!(after.has_extension(name), before.has_extension(name));
        }
        for key in SETTINGS {
            let prefix = &key[..1];
            let named = locks.settings.iter().any(|lock| lock == key || *lock == format!("{prefix}.*"));
            if named || locks.extensions.iter().any(|lock| lock == prefix) {
                assert_eq!(after.settings.get(key), before.settings.get(key));
                assert!(after.setting_lock(key).is_some());
                let is_in_force = before.settings.contains_key(key) && before.has_extension(prefix);
                assert!(!is_in_force || after.has_extension(prefix));
            }
        }
        for name in &locks.headers {
            assert_eq!(after.headers.get(name), before.headers.get(name));
            assert_eq!(after.locked_headers[name], before.locked_headers[name]);
        }
    });
}

#[test]
fn earlier_extensions_come_first_and_once() {
    for_each_step(|before, _, layer, after| {
        let Some(after) = after else { return };
        let mut earlier = before.to_layer().extensions;
        earlier.retain(|name| !layer.without_extensions.contains(name));
        let later = layer.extensions.iter().filter(|name| !earlier.contains(name)).cloned();
        assert_eq!(after.to_layer().extensions, [earlier.clone(), later.collect()].concat());
    });
}

#[test]
fn only_a_lock_refuses_a_well_formed_layer() {
    for_each_step(|before, _, _, after| assert!(after.is_some() || !before.to_layer().locked.is_empty()));
}
