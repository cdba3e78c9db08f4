import pytest


@pytest.fixture
def tree(tmp_path):
    """Return a function that makes a directory from file names, or from names and their text."""

    def tree(name, files=(), **texts):
        root = tmp_path / name
        root.mkdir(parents=True, exist_ok=True)
        named = {key.replace("_scp", ".scp"): text for key, text in texts.items()}
        for file, text in (dict.fromkeys(files, "") | named).items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_bytes(text.encode())
        return root

    return tree
