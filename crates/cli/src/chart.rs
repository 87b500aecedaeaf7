//! Draws delay against percentile, with the tail stretched. The benchmarks use this file too.

use plotters::prelude::*;

/// The axis counts nines: 1 is p90, 2 is p99 and 3 is p99.9.
const NINES: f64 = 3.0;
const COLOURS: [RGBColor; 7] = [
    RGBColor(120, 120, 120),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(0, 0, 0),
];

pub(crate) struct Curve {
    pub(crate) label: String,
    pub(crate) points: Vec<(f64, f64)>,
}

/// The points of a distribution, given its quantiles in milliseconds.
pub(crate) fn sample(quantile_ms: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
    let steps = (0..=90).map(|step| f64::from(step) / 90.0 * NINES);
    steps.map(|nines| (nines, quantile_ms(1.0 - 0.1f64.powf(nines)))).collect()
}

/// Returns the SVG text.
pub(crate) fn draw(title: &str, measure: &str, curves: &[Curve]) -> anyhow::Result<String> {
    let mut svg = String::new();
    {
        let canvas = SVGBackend::with_string(&mut svg, (760, 420)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let top =
            curves.iter().flat_map(|curve| &curve.points).map(|point| point.1).fold(1.0, f64::max) * 1.05;
        let mut builder = ChartBuilder::on(&canvas);
        builder
            .caption(title, ("sans-serif", 20))
            .margin(12)
            .margin_right(28)
            .x_label_area_size(44)
            .y_label_area_size(60);
        let mut chart = builder.build_cartesian_2d(0.0..NINES, 0.0..top)?;
        chart
            .configure_mesh()
            .x_labels(4)
            .x_label_formatter(&|nines| {
                format!("p{}", (1000.0 - 1000.0 * 0.1f64.powf(*nines)).round() / 10.0)
            })
            .y_label_formatter(&|ms| format!("{}", (ms * 10.0).round() / 10.0))
            .x_desc("percentile of messages")
            .y_desc(format!("{measure}, ms"))
            .label_style(("sans-serif", 16))
            .max_light_lines(0)
            .draw()?;
        for (curve, colour) in curves.iter().zip(COLOURS.iter().cycle()) {
            let pen = colour.stroke_width(2);
            let series = chart.draw_series(LineSeries::new(curve.points.clone(), pen))?;
            series.label(&curve.label).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], pen));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperLeft)
            .label_font(("sans-serif", 16))
            .background_style(WHITE.mix(0.8))
            .draw()?;
        canvas.present()?;
    }
    Ok(svg)
}
