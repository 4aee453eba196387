//! Seeded input for property tests.

use rand::prelude::*;

pub fn seeded() -> StdRng {
    StdRng::seed_from_u64(6)
}

pub fn some<T, All: FromIterator<T>>(random: &mut StdRng, one: impl Fn(&mut StdRng) -> T) -> All {
    (0..random.random_range(0..5)).map(|_| one(random)).collect()
}

pub fn text(random: &mut StdRng) -> String {
    let awkward =
        ["%", "%2", "%00", ",", ";", "=", "\"", "\\", "/", ":", "@", " ", "\r\n", "\0", "é", "東", "A", "a"];
    some(random, |random| match random.random_ratio(1, 8) {
        true => random.random::<char>().to_string(),
        false => (*awkward.choose(random).unwrap()).to_owned(),
    })
}

/// Fit for a header or a host.
pub fn name(random: &mut StdRng) -> String {
    let rest: String = some(random, |random| *['a', 'z', '7', '-', '_'].choose(random).unwrap());
    format!("x{rest}")
}

pub fn bytes(random: &mut StdRng) -> Vec<u8> {
    (0..random.random_range(0..80)).map(|_| random.random()).collect()
}

/// Never equal to `whole`, which is not empty.
pub fn damaged(random: &mut StdRng, whole: &[u8]) -> Vec<u8> {
    let (mut bytes, at) = (whole.to_vec(), random.random_range(0..whole.len()));
    match random.random_range(0..3) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, random.random()),
        _ => bytes[at] ^= 1 << random.random_range(0..8),
    }
    bytes
}
