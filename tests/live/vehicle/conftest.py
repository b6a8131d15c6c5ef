import pytest


@pytest.fixture(autouse=True)
def journals(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("SELFRIGHT_SIGNING_KEY", raising=False)
    return tmp_path / "state" / "selfright"
