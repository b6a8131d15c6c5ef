import json

import pytest

from selfright.links.journal import FileJournal


@pytest.mark.parametrize("before", ["", '{"lever": "L1"}\n', '{"lever": "L1"}', '{"lever": "L1", "ol'])
def test_a_line_that_was_cut_short_does_not_swallow_the_next(tmp_path, before):
    journal = FileJournal(tmp_path, "plc")
    journal.path.write_text(before)
    journal({"lever": "L2", "new": 1.5})
    *earlier, last = journal.path.read_text().splitlines()
    assert earlier == before.splitlines()
    assert json.loads(last).items() > {("source", "plc"), ("lever", "L2"), ("new", 1.5)}
