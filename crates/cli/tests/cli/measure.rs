use crate::process::*;

#[test]
fn the_parts_add_up_and_agree_with_what_stream_sends() {
    let result = json("measure {} --tick-rate 30 --ack-delay 1", &[SAMPLE]);
    let figure = |value: &serde_json::Value| value.as_f64().unwrap();
    let (bytes, bits) = (figure(&result["bytes_per_tick"]), &result["bits_per_tick"]);
    let fields: f64 = bits["fields"].as_object().unwrap().values().map(figure).sum();
    assert!(fields > 4.0 * bytes && (8.0..32.0).contains(&figure(&bits["frames"])), "{result}");
    assert!(bytes < figure(&result["delta_bytes_per_tick"]));

    let streamed = json("stream {} --tick-rate 30 --simulate --link delay=1ms --repair off", &[SAMPLE]);
    assert!((figure(&streamed["bytes_per_tick"]) / bytes - 1.0).abs() < 0.1, "{streamed} {result}");
}

#[test]
#[ignore = "needs real recordings in $TICKWIRE_DATA; .ci/run runs it"]
fn real_recordings_take_no_more_than_their_targets() {
    let targets = [
        ("rl_3v3_a", "30", 147.0),
        ("rl_3v3_dense", "22", 152.0),
        ("melee_2v2", "60", 16.5),
        ("hl2dm_ffa_part1", "16.7", 49.0),
        ("nfl_plays_a", "10", 131.0),
    ];
    for (name, rate, target) in targets {
        let file = format!("{}/recordings/{name}.csv.gz", std::env::var("TICKWIRE_DATA").unwrap());
        let result = json(&format!("measure {{}} --tick-rate {rate} --ack-delay 6"), &[&file]);
        assert!(result["bytes_per_tick"].as_f64().unwrap() <= target, "{name}: {result}");
    }
}
