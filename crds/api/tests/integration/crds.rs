use std::path::Path;

use serde_json::Value;

#[test]
fn the_crd_files_are_up_to_date() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for directory in ["crds", "charts/querycluster-operator/crds"] {
        for (name, yaml) in querycluster_api::crd_files() {
            let stored = std::fs::read_to_string(root.join(directory).join(&name)).unwrap_or_default();
            assert!(stored == yaml, "{directory}/{name} is stale; run `make crds`");
        }
    }
}

fn undescribed(schema: &Value, path: &str, found: &mut Vec<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        found.extend(field["description"].as_str().is_none_or(str::is_empty).then(|| path.clone()));
        undescribed(field, &path, found);
    }
    for inner in ["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)) {
        undescribed(inner, path, found);
    }
}

#[test]
fn every_field_has_a_description() {
    let mut found = Vec::new();
    for crd in querycluster_api::crds() {
        let schema = serde_json::to_value(&crd.spec.versions[0].schema).unwrap();
        assert!(schema["openAPIV3Schema"]["properties"]["spec"].is_object());
        undescribed(&schema["openAPIV3Schema"], &crd.spec.names.kind, &mut found);
    }
    assert_eq!(found, [""; 0]);
}
