//! `copier SOURCE TARGET ERROR_FILE` copies a plugin out of its image, which may hold nothing else.
//!
//! A missing file is left to the coordinator to report, through `ERROR_FILE`: to fail would be a crash loop.

use std::fs::{self, File};
use std::io;

fn main() -> io::Result<()> {
    let [_, source, target, error_file] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err(io::Error::other("usage: copier SOURCE TARGET ERROR_FILE"));
    };
    let partial = format!("{target}.partial");
    // `fs::copy` would keep a mode that only the image's own user can read.
    match File::open(source).and_then(|mut source| io::copy(&mut source, &mut File::create(&partial)?)) {
        Ok(_) => fs::rename(partial, target),
        Err(error) => fs::write(error_file, format!("{source} cannot be copied from its image: {error}")),
    }
}
