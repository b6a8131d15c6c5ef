import random

import pytest

from selfright.core.errors import InputError
from selfright.links import tail
from selfright.links.tail import Tail


def drained(follower):
    return b"".join(iter(follower.read, b""))


@pytest.mark.parametrize("seed", range(20))
def test_every_line_comes_once_and_whole(tmp_path, seed):
    chance, path = random.Random(seed), tmp_path / "log"
    file = path.open("ab", buffering=0)
    follower, written, read = Tail(path), b"", b""
    for number in range(100):
        line = b"line %d\n" % number
        cut = chance.randrange(1, len(line))
        file.write(line[:cut])
        read += drained(follower)
        assert read == written
        file.write(line[cut:])
        written += line
        if (turn := chance.random()) < 0.1:
            path.rename(tmp_path / f"log.{number}")
            file.close()
            file = path.open("ab", buffering=0)
        elif turn < 0.2:
            read += drained(follower)
            file.truncate(0)
    assert read + drained(follower) == written
    assert follower.generation > 0
    file.close()
    follower.close()


def test_a_file_rewritten_to_a_greater_length_is_read_from_its_start(tmp_path):
    (path := tmp_path / "log").write_bytes(b"old\n")
    follower = Tail(path)
    assert follower.read() == b"old\n"
    path.write_bytes(b"new and longer\n")
    assert follower.read() == b"new and longer\n"


def test_the_old_file_is_followed_until_the_new_one_is_written(tmp_path):
    (path := tmp_path / "log").touch()
    follower, old = Tail(path), path.rename(tmp_path / "log.1")
    assert (follower.read(), follower.present) == (b"", False)
    path.touch()
    assert follower.read() == b""
    old.write_bytes(b"late\nunfinished")
    path.write_bytes(b"new\n")
    assert drained(follower) == b"late\nunfinished\nnew\n"


def test_what_cannot_be_followed_is_refused(tmp_path, monkeypatch):
    for path, words in ((tmp_path, "not a plain file"), (tmp_path / "none", "cannot be read")):
        with pytest.raises(InputError, match=words):
            Tail(path)
    monkeypatch.setattr(tail, "LONGEST_LINE_BYTES", 10)
    (tmp_path / "log").write_bytes(b"x" * 20)
    with pytest.raises(InputError, match="a line is longer"):
        Tail(tmp_path / "log").read()
