import json
import sys
import tomllib

import pytest

from boostlib.resources import resource
from boostlib.workbook.loading import OPTIONAL, MissingExtraError, import_extra


def test_each_requirement_is_in_the_extra_that_is_named_for_it():
    project = tomllib.loads(resource("pyproject.toml").read_text(encoding="utf-8"))["project"]
    for extra, requirement in OPTIONAL.values():
        assert requirement in [line.partition(";")[0] for line in project["optional-dependencies"][extra]]


def test_an_installed_module_is_returned(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", json)
    assert import_extra("xgboost") is json


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(MissingExtraError, match=r"(?s)extra 'peers'.*pip install \"xgboost==3\.2\.\*\""):
        import_extra("xgboost")


def test_a_broken_installation_is_not_called_missing(monkeypatch, tmp_path):
    (tmp_path / "broken_peer.py").write_text("import its_own_absent_part")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(OPTIONAL, "broken_peer", ("peers", "broken-peer"))
    with pytest.raises(ModuleNotFoundError, match="its_own_absent_part"):
        import_extra("broken_peer")
