#!/usr/bin/python3
"""Usage: frozen_fixtures.py WEFT | --freeze WEFT FOLDER

Checks that each recording in fixtures/v1-CPU still gives the answers that are stored beside it,
whichever CPU made it, and that the fixtures leave out nothing that docs/format.md defines.
"""
import collections
import copy
import json
import re
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import independent_reader as reader

FIXTURES = Path(__file__).resolve().parent / "fixtures"
FORMAT = (FIXTURES / "../../docs/format.md").read_text()


def recordings(folder):
    """The files of each recording, by its name. A series has several."""
    found = collections.defaultdict(list)
    for path in sorted(folder.glob("*.data*")):
        found[path.name.split(".")[0]].append(path.name)
    return found


def answers(weft, folder, files):
    """Each reader's JSON objects, or its exit status if it has nothing to show of this kind."""
    result = {}
    for command in "info", "report", "replay", "script":
        done = subprocess.run([weft, command, "--json", *files], cwd=folder, capture_output=True)
        text, objects, end = done.stdout.decode().strip(), [], 0
        while text := text[end:].lstrip():
            value, end = json.JSONDecoder().raw_decode(text)
            objects.append(value)
        result[command] = objects if done.returncode == 0 else done.returncode
    return result


def freeze(weft, folder):
    for name, files in recordings(folder).items():
        lines = [json.dumps([command, each], separators=(",", ":"))
                 for command, objects in answers(weft, folder, files).items()
                 if isinstance(objects, list) for each in objects]
        (folder / f"{name}.json").write_text("\n".join(lines) + "\n")


def differences(frozen, now, where):
    """Later releases may add keys, so only a change or a removal counts."""
    if isinstance(frozen, dict) and isinstance(now, dict):
        for key, value in frozen.items():
            if key in now:
                yield from differences(value, now[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(frozen, list) and isinstance(now, list) and len(frozen) == len(now):
        for index, pair in enumerate(zip(frozen, now)):
            yield from differences(*pair, f"{where}[{index}]")
    elif frozen != now or type(frozen) is not type(now):
        yield f"{where} was {frozen!r:.200}, and is {now!r:.200}"


def defined(heading):
    """The first column of the table in docs/format.md that begins so."""
    table = FORMAT[FORMAT.index(f"\n{heading}"):].split("\n\n")[0]
    return {row.split("|")[1].strip(" `") for row in table.strip().splitlines()[2:]}


def note_contents(data, seen):
    streams = collections.defaultdict(lambda: collections.defaultdict(dict))
    for kind, stream, time, payload in reader.chunks(data):
        seen["| kind |"].add(str(kind))
        tables = streams[stream]
        while kind in reader.SECTIONS and payload.more():
            tag = payload.varint()
            seen["| tag | row |"].add(str(tag))
            reader.read_section(tag, reader.Cursor(payload.string()), tables[tag])
        if kind == reader.CALLS:
            seen["| type | name |"].add("enter")
            for words in map(str.split, reader.call_lines(tables, time, payload)):
                seen["calls"].add(words[2])
                if words[2] == "return":
                    seen["hints"].add(int(words[-1]) % 8)
        elif kind in (reader.EVENTS, reader.VALUES):
            read = (reader.events_of_events_chunk if kind == reader.EVENTS
                    else reader.events_of_values_chunk)
            for event in read(tables, time, payload):
                seen["| type | name |"].add(event["type"])
                seen[event["type"]].add(event["name"])
    seen["| field type |"].update(str(field[1]) for tables in streams.values()
                                  for row in tables[reader.KIND].values() for field in row[2])


class FrozenFixtures(unittest.TestCase):
    maxDiff = None

    def test_each_recording_gives_its_answers(self):
        folders = [path for path in FIXTURES.glob("v1-*") if path.is_dir()]
        self.assertTrue(folders)
        for folder in folders:
            for name, files in recordings(folder).items():
                with self.subTest(f"{folder.name}/{name}"):
                    frozen = collections.defaultdict(list)
                    for line in (folder / f"{name}.json").read_text().splitlines():
                        command, value = json.loads(line)
                        frozen[command].append(value)
                    self.assertTrue(frozen["script"])
                    now = answers(WEFT, folder, files)
                    self.assertEqual(list(differences(frozen, now, name))[:5], [])

    def test_they_hold_all_that_the_format_defines(self):
        seen = collections.defaultdict(set)
        tagged_value = reader.tagged_value

        def noting_tag(cursor):
            seen["tags"].add(copy.copy(cursor).u8())
            return tagged_value(cursor)

        with mock.patch.object(reader, "tagged_value", noting_tag):
            for path in FIXTURES.rglob("*.data*"):
                note_contents(path.read_bytes(), seen)
        for heading in "| kind |", "| tag | row |", "| type | name |", "| field type |":
            self.assertEqual(seen[heading], defined(heading), heading)
        self.assertEqual(seen["calls"], {"enter", "return", "tail_call", "untimed", *reader.MARKS})
        self.assertEqual(seen["hints"], {0, 1, 2, 3})
        self.assertEqual(seen["tags"], {*range(6), 16, 17, 18})
        for kind in "control", "branches", "trigger", "state", "wakeup", "pause":
            names = re.search(rf"^\| `{kind}` \|(.*?)\|", FORMAT, re.MULTILINE)[1]
            self.assertLessEqual(set(re.findall("`(.*?)`", names)), seen[kind])


if __name__ == "__main__":
    if len(sys.argv) == 4 and sys.argv[1] == "--freeze":
        freeze(sys.argv[2], Path(sys.argv[3]))
    elif len(sys.argv) == 2:
        WEFT = str(Path(sys.argv.pop()).resolve())
        unittest.main()
    else:
        sys.exit(__doc__)
