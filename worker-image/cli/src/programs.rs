//! The user's pager and editor.

use std::io::{ErrorKind, Write, stdout};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The first of the variables that is set names the program and its arguments. `None` if that is empty.
fn command(variables: &[&str], default: &str) -> Result<Option<Command>> {
    let line =
        variables.iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| default.to_owned());
    let words = shlex::split(&line).with_context(|| format!("a quote is not closed in {line:?}"))?;
    Ok(words.split_first().map(|(program, arguments)| {
        let mut command = Command::new(program);
        command.args(arguments);
        command
    }))
}

pub fn page(text: &[u8]) -> Result<()> {
    let Some(mut pager) = command(&["QC_PAGER", "PAGER"], "less -FSX")? else {
        return Ok(stdout().write_all(text)?);
    };
    let mut running = match pager.stdin(Stdio::piped()).spawn() {
        Ok(running) => running,
        // The query has run, and its rows must not be lost.
        Err(error) => {
            stdout().write_all(text)?;
            eprintln!(
                "The pager {} cannot start: {error}. QC_PAGER names another.",
                pager.get_program().display()
            );
            return Ok(());
        }
    };
    let written = running.stdin.take().expect("it is piped").write_all(text);
    running.wait()?;
    // The reader may leave before the end.
    Ok(written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?)
}

pub fn edit(text: &str) -> Result<String> {
    let file = tempfile::Builder::new().prefix("qc-").suffix(".sql").tempfile()?.into_temp_path();
    std::fs::write(&file, text)?;
    let mut editor = command(&["VISUAL", "EDITOR"], "vi")?.context("VISUAL or EDITOR names no program")?;
    let ended = editor.arg(&file).status();
    let ended =
        ended.with_context(|| format!("cannot start the editor {}", editor.get_program().display()))?;
    ensure!(ended.success(), "the editor ended with {ended}, so nothing has run");
    Ok(std::fs::read_to_string(&file)?)
}
