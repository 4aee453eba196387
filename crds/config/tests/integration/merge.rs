use querycluster_config::Level::{Cluster, Job, Platform, Profile};
use querycluster_config::{Layer, Level, Problem, Session};

use crate::source;

fn layer(yaml: &str) -> Layer {
    serde_saphyr::from_str(yaml).unwrap()
}

fn merge(layers: &[(Level, &str)]) -> Result<Session, Problem> {
    layers
        .iter()
        .try_fold(Session::default(), |session, (level, yaml)| session.merge(&source(*level), &layer(yaml)))
}

#[test]
fn platform_and_job_merge() {
    for (platform, job, expected) in [
        (
            "extensions: [guardrails, json]",
            "extensions: [spark, json]",
            "extensions: [guardrails, json, spark]",
        ),
        ("extensions: [guardrails, json]", "extensions: []", "extensions: [guardrails, json]"),
        ("{}", "extensions: [spark, json, spark]", "extensions: [spark, json]"),
        ("{}", "{}", "{}"),
        ("extensions: [guardrails, json]", "withoutExtensions: [json]", "extensions: [guardrails]"),
        (
            "settings: {a.b: 1, a.c: true}",
            "settings: {a.b: '2', a.c: null}",
            "settings: {a.b: 2, a.c: 'true'}",
        ),
        ("headers: {X-Region: eu}", "headers: {x-REGION: us}", "headers: {x-region: us}"),
        ("forwardHeaders: [X-B]", "forwardHeaders: [x-a, x-b]", "forwardHeaders: [x-a, x-b]"),
    ] {
        let merged = merge(&[(Platform, platform), (Job, job)]).unwrap();
        assert_eq!(merged.to_layer(), layer(expected), "{platform} + {job}");
    }
}

#[test]
fn entries_say_where_they_came_from() {
    let session = merge(&[
        (Platform, "{extensions: [json], settings: {a.x: 1, a.y: 1}, locked: {settings: [a.x]}}"),
        (Cluster, "settings: {a.y: 2}"),
        (Profile, "headers: {x-tenant: acme}"),
        (Job, "{extensions: [spark, json], settings: {a.x: '1'}, headers: {X-Tenant: acme}}"),
    ])
    .unwrap();
    let entries: Vec<_> = session.entries().map(|e| (e.name, e.source.level, e.locked, e.position)).collect();
    let expected = [
        ("json", Platform, false, Some(1)),
        ("spark", Job, false, Some(2)),
        ("a.x", Platform, true, None),
        ("a.y", Cluster, false, None),
        ("x-tenant", Profile, true, None),
    ];
    assert_eq!(entries, expected);
}

#[test]
fn a_refusal_names_the_key_and_the_layer_that_locked_it() {
    let platform = "
        extensions: [guardrails]
        headers: {x-region: eu}
        locked: {extensions: [guardrails, spark], settings: ['a.*'], headers: [X-Region, x-unset]}";
    for (job, key) in [
        ("withoutExtensions: [guardrails]", "guardrails"),
        ("extensions: [spark]", "spark"),
        ("settings: {guardrails.max_result_rows: 0}", "guardrails.max_result_rows"),
        ("settings: {a.b.c: 1}", "a.b.c"),
        ("headers: {X-REGION: us}", "x-region"),
        ("headers: {x-unset: now}", "x-unset"),
    ] {
        let message = merge(&[(Platform, platform), (Job, job)]).unwrap_err().message;
        assert!(message.contains(key) && message.contains(r#"platform layer "a-platform""#), "{message}");
    }
}

#[test]
fn a_profiles_headers_are_locked() {
    let problem = merge(&[(Profile, "headers: {x-tenant: acme}"), (Job, "headers: {x-tenant: other}")]);
    assert!(problem.unwrap_err().message.contains(r#"locked by the profile layer "a-profile""#));
}

#[test]
fn some_settings_are_closed_to_jobs_only() {
    for key in
        ["datafusion.runtime.memory_limit", "distributed.compression", "datafusion.optimizer.max_passes"]
    {
        let layer = format!("settings: {{{key}: 1}}");
        assert!(merge(&[(Job, &layer)]).unwrap_err().message.contains(key));
        assert!(merge(&[(Cluster, &layer)]).is_ok());
    }
}

#[test]
fn reserved_and_malformed_headers_are_refused() {
    let names =
        ["Authorization", "cookie", "X-QC-Profile", "grpc-timeout", "te", "distributed.compression", "a b"];
    for name in names.into_iter().chain(["x-datafusion-distributed-config-a.b", ":path"]) {
        for layer in [format!("headers: {{'{name}': x}}"), format!("forwardHeaders: ['{name}']")] {
            assert!(merge(&[(Cluster, &layer)]).unwrap_err().message.contains(name), "{layer}");
        }
    }
    for layer in [r#"headers: {x-a: "1\n2"}"#, "headers: {x-a: ' 1'}", "headers: {x-a: 1, X-A: 2}"] {
        assert!(merge(&[(Cluster, layer)]).unwrap_err().message.contains("x-a"), "{layer}");
    }
}

#[test]
fn a_layer_cannot_add_and_leave_out_the_same_extension() {
    let problem = merge(&[(Job, "{extensions: [json], withoutExtensions: [json]}")]).unwrap_err();
    assert_eq!(problem.path, "withoutExtensions");
}
