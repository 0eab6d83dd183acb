//! Every client's file serves its tools, however it was saved.

use std::path::PathBuf;

use serde_json::json;
use trunkline::config::Config;

use super::{
    Folder,
    samples::{SAMPLES, Sample},
};
use crate::support::{Kind, Launch, Mock, Wire, each};

const MOOD: &str = "très 愉快 Ω";

type Saving = fn(&str) -> Vec<u8>;

fn plain(text: &str) -> Vec<u8> {
    text.into()
}

fn write(folder: &Folder, sample: Sample, values: &[(&str, &str)], save: Saving) -> PathBuf {
    let write = |(path, text): (&str, &str)| {
        let fill = |text: String, (mark, value): &(&str, &str)| text.replace(mark, value);
        let text = values.iter().fold(text.replace("@MOOD@", MOOD), fill);
        folder.write(path, save(&text))
    };
    sample.beside.map(write);
    write((sample.path, sample.text))
}

#[tokio::test]
async fn every_clients_file_serves_its_tools() {
    each(SAMPLES, async |sample| {
        let local = Mock::start(Kind::Stdio).await;
        let http = Mock::start(Kind::Http).await;
        let sse = Mock::start(Kind::Sse).await;
        let origin = |mock: &Mock| {
            url::Url::parse(&mock.url)
                .unwrap()
                .origin()
                .ascii_serialization()
        };
        let entry = local.entry();
        let values = [
            ("@PROGRAM@", entry["command"].as_str().unwrap()),
            ("@HOME@", entry["args"][0].as_str().unwrap()),
            ("@URL@", &http.url),
            ("@ORIGIN@", &origin(&http)),
            ("@SSE@", &origin(&sse)),
        ];
        let folder = Folder::new();
        let path = write(&folder, sample, &values, plain);
        let gateway = Launch::yaml("gateway:")
            .arg("--config")
            .arg(path)
            .start()
            .await;
        let client = gateway.client(Wire::LEGACY).await;

        let seen = client.data("local__inspect", json!({})).await;
        assert_eq!(seen["env"]["MOOD"], MOOD);
        if sample.text.contains("web") {
            assert_eq!(client.text("web__echo", json!({"text": "hi"})).await, "hi");
        }
        let tools = client.tool_names().await;
        let crash_is_off = sample.text.contains("cra");
        assert_eq!(
            tools.contains(&"local__crash".into()),
            !crash_is_off,
            "{tools:?}"
        );
        assert!(
            !tools.iter().any(|tool| tool.starts_with("idle")),
            "{tools:?}"
        );
    })
    .await;
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let savings: [(&str, Saving); 6] = [
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("BOM", |text| format!("\u{feff}{text}").into()),
        ("no last newline", |text| text.trim_end().into()),
        ("blank lines around", |text| {
            format!("\n\n{text}\n \n").into()
        }),
        ("trailing blanks", |text| {
            text.replace('\n', "  \n").replace("\\  \n", "\\\n").into()
        }),
        ("UTF-16", |text| {
            let text = format!("\u{feff}{text}").replace('\n', "\r\n");
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        }),
    ];
    let values = [
        ("@PROGRAM@", "server"),
        ("@HOME@", "/données"),
        ("@URL@", "http://example.com/mcp"),
        ("@ORIGIN@", "http://example.com"),
        ("@SSE@", "http://example.com"),
    ];
    for sample in SAMPLES {
        let folder = Folder::new();
        let load = |save| Config::load([write(&folder, sample, &values, save)]);
        let clean = load(plain).unwrap_or_else(|error| panic!("{error}"));
        let local = &clean.mcp_servers["local"];
        assert_eq!(
            (&local.unusable, &local.args[..]),
            (&None, &["/données".to_owned()][..]),
            "{sample:?}"
        );
        assert_eq!(local.env["MOOD"].as_ref().unwrap().0, MOOD, "{sample:?}");
        for (way, save) in savings {
            let saved = load(save).unwrap_or_else(|error| panic!("{way}: {error}"));
            assert_eq!(saved, clean, "{sample:?} with {way}");
        }
    }
}

#[tokio::test]
async fn servers_with_any_names_are_all_usable() {
    let mock = Mock::with(Kind::Stdio, json!({"unlisted": true, "tools": ["probe"]})).await;
    let long = "example.com/".repeat(8);
    let names = [
        "Two Words",
        "io.example/a.b",
        "io_example_a_b",
        "погода",
        "карта",
        &long,
    ];
    let entries = names.map(|name| {
        (
            name.to_owned(),
            mock.entry_with(json!({"env": {"WHO": name}})),
        )
    });
    let gateway = Launch::json(serde_json::Map::from_iter(entries).into())
        .start()
        .await;
    let client = gateway.client(Wire::LEGACY).await;
    let mut reached = Vec::new();
    for tool in client.tool_names().await {
        reached.push(client.data(&tool, json!({})).await["env"]["WHO"].clone());
    }
    assert_eq!(reached.len(), names.len());
    assert!(
        names.iter().all(|name| reached.contains(&json!(name))),
        "{reached:?}"
    );
}
