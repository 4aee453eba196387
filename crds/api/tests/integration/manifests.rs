use querycluster_api::Manifests;
use querycluster_config::{ClusterConfig, Problem};

const CLUSTER: &str = "apiVersion: querycluster.dev/v1alpha1\nkind: QueryCluster\nmetadata: {name: a}\n";

fn config(text: &str) -> Result<ClusterConfig, Problem> {
    let mut manifests = Manifests::default();
    manifests.add(text)?;
    manifests.config()
}

fn defaults(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: querycluster.dev/v1alpha1\nkind: QueryDefaults\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

#[test]
fn a_manifest_means_the_same_however_it_is_typed() {
    let clean = format!(
        "{CLUSTER}spec:\n  session:\n    settings: {{a: '8192', b: 'true', c: 500Gi}}\n    headers: {{x-a: '1'}}\n"
    );
    for typed in [
        clean.replace('\'', ""),
        clean.replace('\n', "\r\n"),
        clean.replace("x-a", "X-A"),
        format!("\u{feff}{clean}"),
        format!("---\n# nothing\n---\n{clean}---\n"),
        format!("{clean}    extensions:\n    forwardHeaders: []\n    locked: null\n  tables:\n  workers:\n"),
    ] {
        assert_eq!(config(&typed).unwrap(), config(&clean).unwrap(), "{typed}");
    }
}

#[test]
fn defaults_apply_by_namespace_and_in_name_order() {
    let text = [
        format!("{CLUSTER}spec: {{session: {{extensions: [own]}}}}\n"),
        defaults("b", "{session: {extensions: [second]}}"),
        defaults(
            "a",
            "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}, session: {extensions: [first]}}",
        ),
        defaults(
            "c",
            "{namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}, session: {extensions: [other]}}",
        ),
    ];
    assert_eq!(config(&text.concat()).unwrap().session.to_layer().extensions, ["first", "second", "own"]);
}

#[test]
fn a_fault_is_named_by_its_object_and_path() {
    let locked = defaults("p", "{session: {settings: {a: 1}, locked: {settings: [a]}}}");
    for (rest, expected) in [
        ("spec: {worker: {}}", "QueryCluster/a spec.worker: unknown field"),
        ("spec: {workers: {replicas: two}}", "QueryCluster/a spec.workers.replicas: invalid type"),
        ("spec: {session: {settings: {a: {b: 1}}}}", "QueryCluster/a spec.session.settings.a: expected text"),
        ("spec: {session: {headers: {Cookie: x}}}", "spec.session.headers: header \"Cookie\" is reserved"),
        ("spec: {tables: [{name: t, location: 's3://b/t'}]}", "spec.tables[0].location: s3://b/t is outside"),
        ("spec: {storage: [{name: s, url: /data}]}", "spec.storage[0].url: \"/data\" is not a URL"),
        (
            &format!("spec: {{session: {{settings: {{a: 2}}}}}}\n{locked}"),
            "spec.session.settings: setting \"a\" is locked by the platform layer \"p\"",
        ),
        (&format!("---\n{CLUSTER}"), "QueryCluster/a: only one QueryCluster"),
        (
            &format!("---\n{}", CLUSTER.replace("QueryCluster", "QueryDefault")),
            "QueryDefault/a kind: unknown; did you mean \"QueryDefaults\"?",
        ),
    ] {
        let problem = config(&format!("{CLUSTER}{rest}")).unwrap_err().to_string();
        assert!(problem.starts_with(expected), "{problem}");
    }
}
