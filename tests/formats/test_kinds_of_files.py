from selfright.formats.kinds import inputs_in
from tests.formats.builders import Dataflash


def test_a_log_too_damaged_to_recognise_is_still_taken_from_a_folder(tmp_path):
    taken = {"00000012.BIN": bytes(9000), "a.ulg.xz": b"\xfd7zXZ\0" + bytes(99), "empty.bin": b"", "mav.tlog": b""}
    taken["whole.dat"] = Dataflash().fly(1, 2).binary()
    left = {"eeprom.bin": b"PA\6" + bytes(99), "._a.ulg": b"\0\5\x16\7", "photo.jpg": b"\xff\xd8\xff\0"}
    for name, content in (taken | left).items():
        (tmp_path / name).write_bytes(content)
    notes = []
    assert [file.name for file in inputs_in(tmp_path, None, notes.append)] == list(taken)
    assert ["eeprom.bin: passed over" in note for note in notes] == [True]
