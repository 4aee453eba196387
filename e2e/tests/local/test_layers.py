import pytest

from layers import forbidden_crates, upward_imports

LAYERS = ["top", "left right", "bottom"]


@pytest.mark.parametrize(
    ("path", "source", "imported"),
    [
        ("top/a.rs", "use crate::left::A;\nuse super::B;\nuse crate::{bottom::{C, top}, right};", []),
        ("left.rs", "// crate::top\n#[cfg(test)]\nmod tests {\n    use crate::top::A;\n}", []),
        ("bottom/mod.rs", "use crate::{bottom::A, top::{B, C}};", ["top"]),
        ("bottom/mod.rs", "fn f() { super::left::g() }", ["left"]),
        ("left/a/b.rs", "use super::super::super::right::A;", ["right"]),
        ("left/a.rs", "use crate::Reexported;", ["Reexported"]),
    ],
)
def test_only_an_import_from_below_passes(tmp_path, path, source, imported):
    file = tmp_path / "src" / path
    file.parent.mkdir(parents=True)
    file.write_text(source)
    assert [fault.split("`")[3] for fault in upward_imports(tmp_path / "src", LAYERS)] == imported


def test_a_new_module_needs_a_layer_and_a_forbidden_crate_is_found(tmp_path):
    (tmp_path / "new.rs").write_text("fn f() -> tonic::Status { super::http::g() }")
    assert ["in no layer" in fault for fault in upward_imports(tmp_path, LAYERS)] == [True]
    assert [fault.split("`")[1] for fault in forbidden_crates(tmp_path, ["http", "tonic"])] == ["tonic"]
