//! The line that shows how far a query is.

use std::time::Duration;

use futures::future::join;
use indicatif::{HumanBytes, ProgressBar, ProgressDrawTarget, ProgressStyle};
use querycluster_config::{Progress, QueryProgress};
use tokio::time::sleep;

use crate::client::Client;

const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const ASKING_INTERVAL: Duration = Duration::from_millis(500);
const PLAIN: &str = "{spinner} {elapsed}, {prefix}{msg}. Ctrl-C cancels.";
const WITH_BAR: &str = "{spinner} {elapsed} {bar:12} {pos}% scanned, {prefix}{msg}. Ctrl-C cancels.";

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a template")
}

/// It is hidden until it is animated. Its message is about the rows.
pub fn line() -> ProgressBar {
    ProgressBar::with_draw_target(Some(100), ProgressDrawTarget::hidden())
        .with_style(style(PLAIN))
        .with_message("no rows yet")
}

/// Never returns.
pub async fn animate(line: &ProgressBar, mut client: Client) {
    sleep(DELAY).await;
    line.set_draw_target(ProgressDrawTarget::stderr());
    let spin = async {
        loop {
            line.tick();
            sleep(TICK).await;
        }
    };
    // An older cluster does not tell, and any other failure is the query's to report.
    let ask = async {
        while let Ok(answer) = client.progress().await {
            let QueryProgress { is_queued, progress } = answer.unwrap_or_default();
            let progress = progress.unwrap_or_default();
            line.set_style(style(if progress.scan_percent.is_some() { WITH_BAR } else { PLAIN }));
            line.set_position(progress.scan_percent.unwrap_or_default() as u64);
            line.set_prefix(if is_queued { "queued, ".to_owned() } else { resources(&progress) });
            sleep(ASKING_INTERVAL).await;
        }
    };
    join(spin, ask).await;
}

/// Those that are worth a word, each with a comma after it.
fn resources(progress: &Progress) -> String {
    let amounts = [(progress.memory_bytes, "in memory"), (progress.spilled_bytes, "spilled")];
    let large = amounts.into_iter().filter(|(bytes, _)| *bytes >= 1 << 20);
    large.map(|(bytes, what)| format!("{} {what}, ", HumanBytes(bytes as u64))).collect()
}
