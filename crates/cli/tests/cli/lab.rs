use crate::process::*;

#[test]
fn each_mode_buys_a_shorter_tail_with_more_bytes_and_is_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let plot = folder.path().join("plot.svg");
    let result = json("lab --link 4g --count 5000 --plot {}", &[plot.to_str().unwrap()]);
    let [off, lean, fast] = ["off", "lean", "fast"].map(|mode| {
        assert_eq!([&result[mode]["sent"], &result[mode]["received"]], [10_000; 2]);
        (
            result[mode]["latency_ms"]["p99"].as_f64().unwrap(),
            result[mode]["bytes_per_message"].as_f64().unwrap(),
        )
    });
    assert!(off.0 > 150.0 && lean.0 < 80.0 && fast.0 < 65.0, "{result}");
    assert!(off.1 < 100.0 && lean.1 < 145.0 && fast.1 < 210.0, "{result}");
    let svg = std::fs::read_to_string(plot).unwrap();
    assert!(svg.starts_with("<svg") && svg.contains("lean: 13") && svg.contains("p99"));
}

#[test]
#[ignore = "needs real traces in $TICKWIRE_DATA; .ci/run runs it"]
fn a_filled_budget_keeps_a_cellular_queue_short() {
    let trace = format!("{}/links/Verizon-LTE-short.down", std::env::var("TICKWIRE_DATA").unwrap());
    let link = format!("delay=20ms,queue=1s,down.trace={trace}");
    let result = &json("lab --workload fill --repair lean --count 60000 --link {}", &[&link])["lean"];
    assert!(
        result["goodput_kbit"].as_f64() > Some(3500.0) && result["latency_ms"]["p99"].as_f64() < Some(333.0),
        "{result}"
    );
}

#[test]
fn it_measures_round_trips_and_a_filled_budget() {
    let echoed = json("lab --link delay=30ms --echo --repair lean --count 100", &[]);
    assert_eq!(echoed["lean"]["latency_ms"]["max"].as_f64().unwrap().round(), 60.0);
    let filled =
        json("lab --link delay=20ms,rate=5mbit,queue=1s --workload fill --repair lean --count 10000", &[]);
    assert!(filled["lean"]["goodput_kbit"].as_f64().unwrap() > 4200.0, "{filled}");
    assert!(filled["lean"]["latency_ms"]["p99"].as_f64().unwrap() < 90.0, "{filled}");
    let unbounded = &json("lab --link perfect --workload fill --repair lean --count 10000", &[])["lean"];
    assert!(
        unbounded["received"] == 10_000 && unbounded["bytes_per_message"].as_f64() > Some(1000.0),
        "{unbounded}"
    );
    assert!(failure("lab --link loss=100%", &[]).contains("no connection"));
}
