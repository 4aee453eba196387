import os
import re
import subprocess
from http.client import HTTPConnection

import pytest

from harness.system import PROGRAMS, ROOT, free_port, http_get
from reference import PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_reference_is_current(page):
    assert page.read_text() == PAGES[page](), "run `make reference`"


def test_each_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (
                    page.name,
                    anchor,
                )


@pytest.mark.parametrize("ending", ["", "/"])
def test_the_readmes_first_steps_give_an_answer(tmp_path, ending):
    serve, _, ask, *_ = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    ports = {"50051": free_port(), "8080": free_port()}
    serve = serve.replace("querycluster local", "exec querycluster local --port 50051")
    serve, ask = (re.sub("50051|8080", lambda port: str(ports[port[0]]), script) for script in [serve, ask])
    files = tmp_path / "my files"
    files.mkdir()
    (files / "orders.csv").write_text("name,n\na,1\nb,2\nc,3\n")
    where = {"cwd": tmp_path, "env": {"PATH": f"{PROGRAMS}:{os.defpath}", "FILES": f"{files}{ending}"}, "text": True}
    with subprocess.Popen(["bash", "-ec", serve], stdout=subprocess.PIPE, **where) as server:
        try:
            assert f"the console on http://127.0.0.1:{ports['8080']}" in server.stdout.readline()
            assert "| 3 " in subprocess.check_output(["bash", "-ec", ask], **where)
            assert "<title>QueryCluster" in http_get(f"127.0.0.1:{ports['8080']}", "/")[1]
            as_another_site = HTTPConnection("127.0.0.1", ports["8080"])
            as_another_site.request("GET", "/api/v1/tables", headers={"host": "site.example"})
            assert as_another_site.getresponse().status == 403
        finally:
            server.terminate()
