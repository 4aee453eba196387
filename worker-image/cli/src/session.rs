//! How the shell's temporary tables and views last from one statement to the next.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use querycluster_config::wire::{HELD_SESSION_HEADER, HOLD_SESSION_ACTION, NO_HELD_SESSION};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tonic::Code;

use crate::client::{Client, status_error};
use crate::output::{Shown, View};
use crate::script::Statement;
use crate::{Interrupted, sql};

/// For the end of the open call to arrive, once its session is gone.
const END_TIMEOUT: Duration = Duration::from_secs(1);
const LOST: &str = "The cluster has ended this session, so its temporary tables and views are gone.";
const NOT_HELD: &str =
    "No one coordinator holds this session, so its definitions run again before each statement.";

#[derive(Default)]
pub struct Session {
    /// Reads the open call for which a coordinator holds the session. Empty if there is none.
    call: JoinSet<()>,
    /// The cluster is too old to hold it, or a proxy spreads the calls over its coordinators.
    resends: bool,
    /// The statements that have made the temporary tables and views.
    definitions: String,
}

impl Session {
    pub fn reset(&mut self, client: &mut Client) {
        client.remove_header(HELD_SESSION_HEADER);
        *self = Self { resends: self.resends, ..Self::default() };
    }

    pub async fn run(
        &mut self,
        client: &mut Client,
        statement: &Statement<'_>,
        view: &View,
    ) -> Result<Shown> {
        let shown = match self.send(client, statement, view).await {
            Err(error) if error.to_string() == NO_HELD_SESSION => {
                match timeout(END_TIMEOUT, self.call.join_next()).await {
                    Ok(_) => self.lose(client),
                    Err(_) => self.resend(client),
                }
                self.send(client, statement, view).await?
            }
            shown => shown?,
        };
        if statement.defines() && !client.changed_catalog {
            self.definitions += &format!("{};\n", statement.text);
        }
        Ok(shown)
    }

    async fn send(&mut self, client: &mut Client, statement: &Statement<'_>, view: &View) -> Result<Shown> {
        if self.call.try_join_next().is_some() {
            self.lose(client);
        }
        // Until then, any coordinator can answer.
        if self.call.is_empty() && !self.resends && statement.defines() {
            tokio::select! {
                held = self.hold(client) => held?,
                _ = tokio::signal::ctrl_c() => return Err(Interrupted("cancelled").into()),
            }
        }
        // A setting that breaks a definition must stay reversible.
        let earlier = if self.resends && !statement.sets() { &self.definitions } else { "" };
        sql::send(client, earlier, statement.text, view).await
    }

    async fn hold(&mut self, client: &mut Client) -> Result<()> {
        let mut answers = match client.act(HOLD_SESSION_ACTION).await {
            Err(status) if status.code() == Code::Unimplemented => {
                self.resend(client);
                return Ok(());
            }
            answers => answers.map_err(status_error)?,
        };
        let id = answers.try_next().await.map_err(status_error)?.context("the coordinator is stopping")?;
        client.add_header(HELD_SESSION_HEADER, str::from_utf8(&id.body)?)?;
        self.call.spawn(async move { while let Ok(Some(_)) = answers.try_next().await {} });
        Ok(())
    }

    fn lose(&mut self, client: &mut Client) {
        if !self.definitions.is_empty() {
            eprintln!("{LOST}");
        }
        self.reset(client);
    }

    fn resend(&mut self, client: &mut Client) {
        eprintln!("{NOT_HELD}");
        client.remove_header(HELD_SESSION_HEADER);
        (self.call, self.resends) = (JoinSet::new(), true);
    }
}
