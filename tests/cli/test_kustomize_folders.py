import json

import pytest

from tests.support.builders.manifests import group


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, body in ({"web.yaml": group("web")} | files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(json.dumps(body))
        return tmp_path

    return write


@pytest.mark.parametrize("name", ["kustomization.yaml", "kustomization.yml", "Kustomization"])
@pytest.mark.parametrize("header", [{}, {"kind": "Kustomization"}])
def test_a_bare_kustomization_and_its_configuration_are_skipped(cli, folder, name, header):
    kustomization = header | {"resources": ["web.yaml"], "configurations": ["a/names.yaml"]}
    path = folder({name: kustomization, "a/names.yaml": {"nameReference": []}})
    result = cli("validate", "--strict", "-f", path)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == "1 valid SecurityGroup. Skipped 2 other objects.\n"


@pytest.mark.parametrize(
    "listing",
    [
        {"patches": [{"path": "data.json"}, {"patch": "inline"}]},
        {"replacements": [{"path": "./data.json"}]},
        {"configMapGenerator": [{"files": ["key=data.json"]}]},
        {"helmCharts": [{"valuesFile": "data.json"}]},
        {"openapi": {"path": "data.json"}, "crds": [None, 1, "\0"]},
    ],
)
def test_listed_files_are_skipped_when_a_shell_names_each(cli, folder, listing):
    path = folder({"kustomization.yaml": listing, "data.json": [{"op": "remove"}]})
    result = cli("validate", "-f", *sorted(path.iterdir()))
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize("listing", [{}, {"resources": ["db.yaml"]}])
def test_a_resource_without_its_kind_is_still_refused(cli, folder, listing):
    path = folder({"kustomization.yaml": listing, "db.yaml": {"metadata": {"name": "db"}}})
    result = cli("validate", "-f", path)
    assert result.exit_code == 1
    assert "db.yaml:1: error: kind" in result.stderr
    assert "kustomization.yaml" not in result.stderr
