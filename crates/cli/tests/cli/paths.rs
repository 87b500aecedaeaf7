use serde_json::{Value, json};

use crate::process::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn file(&self, name: &str, text: &str) -> String {
        std::fs::write(self.0.path().join(name), text).unwrap();
        self.0.path().join(name).display().to_string()
    }
}

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn each_algorithm_gives_the_samples_lengths_and_a_picture_of_its_search() {
    let (folder, [map, rows]) =
        (Folder::new(), ["map", "scen"].map(|it| format!("{ROOT}/samples/keep.{it}")));
    let searched = ["astar", "jps", "jps+"].map(|algo| {
        let picture = folder.file("keep.svg", "");
        let result = json("path {} {} --algo {} --plot {}", &[&map, &rows, algo, &picture]);
        assert!(
            result["differing"] == json!([])
                && result["lengths"][0] == 4.0
                && result["mean_query_us"].as_f64() > Some(0.0)
        );
        assert!(read(&picture).contains("<polyline points='12.5,4.5 "));
        read(&picture).lines().find(|line| line.contains("#56b4e9")).unwrap().matches('M').count()
    });
    assert!(searched[0] > searched[1] && searched[1] > 3, "{searched:?}");

    let saved = |path, separator| {
        format!("\u{feff}{}\r\n\r\n", read(path).replace('\n', "\r\n").replace('\t', separator))
    };
    for separator in [" ", ";", ","] {
        let rows = folder.file("scen", &saved(&rows, separator).replace("keep.map", "my keep.map"));
        assert_eq!(
            json("path {} {}", &[&folder.file("map", &saved(&map, "")), &rows])["differing"],
            json!([])
        );
    }
}

#[test]
fn a_row_that_differs_is_reported_and_only_a_bad_one_fails() {
    let folder = Folder::new();
    let (map, rows) = (
        folder.file("map", "..@.\n..@."),
        "version 1\n0 m 4 2 0 0 1 1 1.5\n0 m 4 2 0 0 3 0 3\n0 m 4 2 3 0 3 0 0\n",
    );
    let result = json("path {} {}", &[&map, &folder.file("scen", rows)]);
    assert_eq!(result["lengths"], json!([2f64.sqrt(), null, 0.0]));
    assert_eq!(result["differing"][1], json!({ "row": 2, "line": 3, "expected": 3.0, "found": null }));

    let output = run("path {} {} --json", &[&map, &folder.file("scen", &format!("{rows}0 m 4 2 2 1 0 0 2"))]);
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["lengths"][2], 0.0);
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("line 5: the start [2, 1] is inside a wall")
    );
    for (map, row, words) in [
        ("...\n..", "0 m 4 2 0 0 1 1 1", "line 2: this row has 2 cells, and the map is 3 wide"),
        (".2", "0 m 2 1 0 0 1 0 1", "--algo astar"),
        ("..", "0 m 2 1 0 0 1 0", "line 1: a row has 9 fields"),
        ("..", "0 m 2 1 0 0 1 0 1,0", "line 1: expected a number, and found \"1,0\""),
        ("..", "0,m,2,1,0,0,1,0,1,0", "line 1: a row has 7 numbers"),
    ] {
        let error = failure("path {} {} --algo jps", &[&folder.file("map", map), &folder.file("scen", row)]);
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_shooters_level_is_baked_and_a_path_leaves_its_deck_by_the_ramp_or_the_stairs() {
    let (folder, level) = (Folder::new(), format!("{ROOT}/games/shooter/level.obj"));
    let [mesh, picture] = ["level.navmesh", "level.svg"].map(|name| folder.file(name, ""));
    let polygons = json("navmesh bake {} --out {} --plot {}", &[&level, &mesh, &picture])["polygons"].clone();
    assert_eq!(read(&picture).matches("<polygon").count(), polygons);
    let result = json("navmesh path {} --from 0,1.2,0 --to -0.5,0,4 --plot {}", &[&mesh, &picture]);
    assert!(result["length"].as_f64() > Some(8.0) && read(&picture).contains("<circle"), "{result}");
    assert!(
        failure("navmesh path {} --from 0,9,0 --to 5,0,5", &[&mesh])
            .contains("the start [0.000, 9.000, 0.000] is not on the mesh")
    );
    assert!(
        failure("navmesh path {} --from 0,0,0 --to 5,0,5", &[&level]).contains("neither a baked navmesh")
    );
    assert!(
        failure("navmesh bake {} --out {}", &[&folder.file("bad.obj", "v 0 0 0\nf 1 2 3"), &mesh])
            .contains("line 2: there is no vertex 2")
    );
}

#[test]
#[ignore = "needs real maps in $TICKWIRE_DATA; .ci/run runs it"]
fn every_row_of_the_published_scenarios_has_its_length() {
    let maps = ["AR0011SR", "Aurora", "arena", "battleground", "brc202d", "maze512-8-0", "random512-10-0"];
    let grids = maps.iter().flat_map(|map| {
        ["astar", "jps", "jps+"].map(|algo| (format!("{map}.map"), format!("--algo {algo}")))
    });
    for (map, algo) in grids.chain([("navmesh/scene_mp_2p_01.mesh".into(), String::new())]) {
        let map = format!("{}/maps/{map}", std::env::var("TICKWIRE_DATA").unwrap());
        let result = json(&format!("path {{}} {{}} {algo}"), &[&map, &format!("{map}.scen")]);
        assert_eq!(result["differing"], json!([]), "{map} {algo}");
    }
}
