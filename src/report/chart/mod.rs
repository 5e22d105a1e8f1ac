//! Charts as inline SVG. Colours come from the page's style sheet, so they follow its theme.

mod timeline;

pub use self::timeline::timeline;
use crate::report::document::html::escaped;

/// A linear scale whose ends and ticks are round numbers.
#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
    step: f64,
}

impl Axis {
    pub fn covering(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
        let (low, high) = if low < high { (low, high) } else { (low.min(0.0), low.max(0.0) + 1.0) };
        let rough = (high - low) / 7.0;
        let power = libm::pow(10.0, libm::floor(libm::log10(rough)));
        let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= rough).unwrap_or(10.0) * power;
        Self { low: (low / step + 1e-9).floor() * step, high: (high / step - 1e-9).ceil() * step, step }
    }

    fn share(self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// Each tick's share of the axis, and its label.
    fn ticks(self) -> impl Iterator<Item = (f64, String)> {
        let places = (-libm::floor(libm::log10(self.step) + 1e-9)).max(0.0) as usize;
        let [first, last] = [self.low, self.high].map(|end| (end / self.step).round() as i64);
        (first..=last)
            .map(move |tick| tick as f64 * self.step)
            .map(move |at| (self.share(at), format!("{at:.places$}")))
    }
}

/// A threshold, and the side of it that earns a verdict.
pub struct Zone {
    pub threshold: f64,
    pub upward: bool,
    pub tone: String,
    pub label: String,
}

/// A value and its interval against thresholds, the best first.
pub fn interval((value, shown): (f64, &str), ends: Option<[f64; 2]>, zones: &[Zone]) -> String {
    let marks: Vec<_> =
        zones.iter().map(|zone| zone.threshold).chain(ends.into_iter().flatten()).chain([value]).collect();
    let tight = Axis::covering(marks.iter().copied());
    let axis = Axis::covering(marks.iter().flat_map(|mark| [mark - tight.step / 2.0, mark + tight.step / 2.0]));
    // Positions are in percent, so that the drawing stretches with the page and its text does not.
    let x = |share: f64| 2.0 + 96.0 * share;
    let at = |value: f64| x(axis.share(value));
    let mut svg = String::new();
    for (share, label) in axis.ticks() {
        let x = x(share);
        svg += &format!(r#"<line class="grid" x1="{x:.2}%" x2="{x:.2}%" y1="20" y2="66"/>"#);
        svg += &format!(r#"<text x="{x:.2}%" y="81" text-anchor="middle">{label}</text>"#);
    }
    let mut edge = None;
    for Zone { threshold, upward, tone, label } in zones {
        let line = at(*threshold);
        let far = edge.replace(line);
        // A later zone lies between its line and the one before, so its label points away from that.
        let anchor = if *upward == far.is_none() { "start" } else { "end" };
        let far = far.unwrap_or(x(f64::from(*upward)));
        let (left, width, label) = (line.min(far), (line - far).abs(), escaped(label));
        svg += &format!(
            r#"<g class="{tone}"><rect class="zone" x="{left:.2}%" width="{width:.2}%" y="20" height="46"/><line class="threshold" x1="{line:.2}%" x2="{line:.2}%" y1="18" y2="66"/><text class="note" x="{line:.2}%" y="13" text-anchor="{anchor}">{label}</text></g>"#
        );
    }
    if let Some([low, high]) = ends.map(|ends| ends.map(at)) {
        svg += &format!(r#"<line class="interval" x1="{low:.2}%" x2="{high:.2}%" y1="50" y2="50"/>"#);
    }
    let (point, shown) = (at(value), escaped(shown));
    svg += &format!(r#"<circle class="point" cx="{point:.2}%" cy="50" r="7"/>"#);
    svg += &format!(r#"<text class="value" x="{point:.2}%" y="37" text-anchor="middle">{shown}</text>"#);
    format!(r#"<figure class="chart"><svg aria-hidden="true" height="88">{svg}</svg></figure>"#)
}

pub struct Series {
    /// Series of one colour share a name, and only the solid one is in the legend.
    pub name: String,
    pub colour: usize,
    pub style: Style,
    pub points: Vec<(f64, f64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Solid,
    Faint,
}

const COLOURS: usize = 6;

/// Lines from the origin. Each unit is what goes before and after a tick's number.
pub fn lines(caption: &str, series: &[Series], x_unit: [&str; 2], y_unit: [&str; 2]) -> String {
    let points = || series.iter().flat_map(|series| &series.points).chain(&[(0.0, 0.0)]);
    let (across, up) = (Axis::covering(points().map(|point| point.0)), Axis::covering(points().map(|point| point.1)));
    let (x, y) = (|share: f64| 56.0 + 404.0 * share, |share: f64| 190.0 - 180.0 * share);
    let mut svg = String::new();
    for (share, label) in up.ticks() {
        let (y, [before, after]) = (y(share), y_unit);
        svg += &format!(r#"<line class="grid" x1="56" x2="460" y1="{y:.1}" y2="{y:.1}"/>"#);
        svg += &format!(r#"<text x="48" y="{y:.1}" dy="4" text-anchor="end">{before}{label}{after}</text>"#);
    }
    for (share, label) in across.ticks() {
        let [before, after] = x_unit;
        svg += &format!(r#"<text x="{:.1}" y="209" text-anchor="middle">{before}{label}{after}</text>"#, x(share));
    }
    let mut legend = String::new();
    for Series { name, colour, style, points } in series {
        let tone = format!(r#"style="--tone:var(--series{})""#, colour % COLOURS);
        let placed = points.iter().map(|point| format!("{:.1},{:.1}", x(across.share(point.0)), y(up.share(point.1))));
        let (path, faint) = (placed.collect::<Vec<_>>().join(" "), if *style == Style::Faint { " faint" } else { "" });
        // The closing `h0` gives a lone point a dot.
        svg += &format!(r#"<path class="series{faint}" {tone} d="M{path}h0"/>"#);
        if *style == Style::Solid {
            legend += &format!("<span {tone}>{}</span> ", escaped(name));
        }
    }
    let caption = escaped(caption);
    format!(
        r#"<figure class="chart"><figcaption>{caption}</figcaption><svg role="img" aria-label="{caption}" viewBox="0 0 480 216">{svg}</svg><div class="legend">{legend}</div></figure>"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64]) -> Vec<String> {
        Axis::covering(values.iter().copied()).ticks().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        assert_eq!(labels(&[-0.07, 0.31]), ["-0.1", "0.0", "0.1", "0.2", "0.3", "0.4"]);
        assert_eq!(labels(&[0.0, 1700.0]), ["0", "500", "1000", "1500", "2000"]);
        assert_eq!(labels(&[0.0, 0.0]).len(), 6);
    }
}
