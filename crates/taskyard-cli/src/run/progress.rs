//! Progress on stderr: a bar on a terminal, and plain lines elsewhere.

use std::cell::Cell;
use std::time::Duration;

use taskyard::Report;

use super::Options;
use super::console::Console;

const FRAME: Duration = Duration::from_millis(100);
const NARROWEST_BAR: usize = 10;
const WIDEST_BAR: usize = 40;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// With a line at this interval while output leaves no room for the bar.
    Bar(Duration),
    Lines(Duration),
    Silent,
}

pub struct Progress<'a> {
    console: &'a Console,
    style: Style,
    latest: Cell<Report>,
    /// When the latest line or bar was shown.
    shown_at: Cell<Option<Duration>>,
}

impl<'a> Progress<'a> {
    /// A bar would be drawn over items that are being typed.
    pub fn new(console: &'a Console, options: &Options, is_input_typed: bool) -> Self {
        let style = match console.can_draw() {
            _ if options.quiet || options.dry_run || is_input_typed => Style::Silent,
            true => Style::Bar(options.progress_every),
            false => Style::Lines(options.progress_every),
        };
        Self { console, style, latest: Cell::default(), shown_at: Cell::new(None) }
    }

    /// How often to call `show`.
    pub fn interval(&self) -> Duration {
        match self.style {
            Style::Bar(_) => FRAME,
            Style::Lines(interval) => interval,
            Style::Silent => Duration::MAX,
        }
    }

    pub fn latest(&self) -> Report {
        self.latest.get()
    }

    pub fn has_shown(&self) -> bool {
        self.shown_at.get().is_some()
    }

    pub fn show(&self, report: &Report) {
        let before = self.latest.replace(*report);
        if report.signal.is_some() && before.signal.is_none() {
            let advice = "stopping once the running items have ended; interrupt again to kill them";
            self.console.hold().say(advice);
        }
        // The batch also reports at its end, which is for the summary to tell.
        let round = |time: Duration| time.as_nanos() / self.interval().as_nanos();
        if round(report.elapsed) == self.shown_at.get().map_or(0, round) {
            return;
        }
        let mut screen = self.console.hold();
        let unseen_for = report.elapsed - self.shown_at.get().unwrap_or_default();
        match self.style {
            Style::Bar(_) if screen.has_room_for_bar() => {
                let bar = self.console.columns().map(|columns| bar(report, columns));
                screen.set_bar(bar.unwrap_or_default());
            }
            Style::Bar(patience) if unseen_for < patience => return,
            _ => screen.say(report),
        }
        self.shown_at.set(Some(report.elapsed));
    }
}

/// One line that leaves the last column free, where terminals differ in when they wrap.
fn bar(report: &Report, columns: usize) -> String {
    let clock = |time: Duration| {
        let seconds = time.as_secs();
        match seconds / 3600 {
            0 => format!("{}:{:02}", seconds / 60, seconds % 60),
            hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
        }
    };
    let (handled, rate) = (report.handled(), report.rate());
    let count = match report.percent().zip(report.total) {
        Some((percent, total)) => format!("{:.0}%  {handled}/{total}", percent.floor()),
        None => format!("{handled} items"),
    };
    let facts = [
        Some(count),
        Some(match report.time_left() {
            _ if report.interrupted => "stopping".into(),
            Some(left) => {
                format!("{} left", clock(left.saturating_add(Duration::from_millis(999))))
            }
            None => format!("in {}", clock(report.elapsed)),
        }),
        (report.failed > 0).then(|| format!("{} failed", report.failed)),
        Some(format!("{rate:.*}/s", usize::from(rate < 100.0))),
    ];
    let mut line = Vec::from_iter(facts.into_iter().flatten()).join("  ");
    let width = (columns / 3).min(WIDEST_BAR);
    if let Some(percent) = report.percent().filter(|_| width >= NARROWEST_BAR) {
        let filled = "=".repeat((percent.min(100.0) / 100.0 * width as f64) as usize);
        line = format!("[{filled:width$}] {line}");
    }
    line.truncate(columns.saturating_sub(1));
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_fits_its_terminal() {
        let mut report = Report::default();
        (report.succeeded, report.failed, report.elapsed) = (497, 3, Duration::from_secs(4000));
        assert_eq!(bar(&report, 80), "500 items  in 1:06:40  3 failed  0.1/s");
        report.total = Some(625);
        assert_eq!(
            bar(&report, 62),
            "[================    ] 80%  500/625  16:40 left  3 failed  0."
        );
        assert_eq!(bar(&report, 25), "80%  500/625  16:40 left");
    }
}
