//! Laws of the merge, over seeded random layers drawn from few names so that they collide often.

use std::collections::BTreeMap;

use querycluster_config::{Layer, Level, Locks, Session};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use crate::source;

const LEVELS: [Level; 4] = [Level::Platform, Level::Cluster, Level::Profile, Level::Job];
const EXTENSIONS: [&str; 5] = ["a", "b", "c", "d", "e"];
const SETTINGS: [&str; 4] = ["a.x", "a.y", "b.x", "z.x"];
const HEADERS: [&str; 3] = ["x-a", "x-b", "x-c"];

fn some(rng: &mut StdRng, names: &[&str], chance: f64) -> Vec<String> {
    let mut chosen: Vec<_> =
        names.iter().filter(|_| rng.random_bool(chance)).map(|n| n.to_string()).collect();
    chosen.shuffle(rng);
    chosen
}

fn values(rng: &mut StdRng, names: &[&str]) -> BTreeMap<String, String> {
    some(rng, names, 0.3)
        .into_iter()
        .map(|name| (name, ["1", "2", ""].choose(rng).unwrap().to_string()))
        .collect()
}

fn random_layer(rng: &mut StdRng) -> Layer {
    let extensions = some(rng, &EXTENSIONS, 0.4);
    let mut without_extensions = some(rng, &EXTENSIONS, 0.15);
    without_extensions.retain(|name| !extensions.contains(name));
    Layer {
        extensions,
        without_extensions,
        settings: values(rng, &SETTINGS),
        headers: values(rng, &HEADERS),
        forward_headers: some(rng, &HEADERS, 0.2),
        locked: Locks {
            extensions: some(rng, &EXTENSIONS, 0.1),
            settings: some(rng, &["a.*", "b.x", "z.x"], 0.1),
            headers: some(rng, &HEADERS, 0.1),
        },
    }
}

/// Calls `check(before, level, layer, after)` for each step of many random merges.
fn for_each_step(mut check: impl FnMut(&Session, Level, &Layer, Option<&Session>)) {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..2000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut session = Session::default();
        for level in LEVELS {
            let layer = random_layer(rng);
            let merged = session.clone().merge(&source(level), &layer).ok();
            check(&session, level, &layer, merged.as_ref());
            *(if merged.is_some() { &mut accepted } else { &mut refused }) += 1;
            session = merged.unwrap_or(session);
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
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
