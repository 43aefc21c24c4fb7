"""Compares weft's probes with gdb's breakpoints, on every line of one source file.

usage: gdb_oracle.py WEFT PROGRAM SOURCE [ARG...]

Prints one JSON object. gdb runs this file too, and then writes down what it sees.
"""

import json
import math
import os
import subprocess
import sys
import tempfile

MOST_HITS = 12  # of each line
POISON = b"\xa5"


def is_unset(gdb, address, size):
    """The optimiser may begin a line before it has stored what the last one declared."""
    return (address is not None
            and gdb.selected_inferior().read_memory(address, size).tobytes() == POISON * size)


def scalars_in_gdb(gdb, value, path, found):
    """Adds each scalar of the value that gdb can print, by its path."""
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF) and len(path) == 1:
        scalars_in_gdb(gdb, value.referenced_value(), path, found)
    elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for field in kind.fields() if "basic_string" not in (kind.name or "") else []:
            if hasattr(field, "bitpos") and not field.artificial:
                if field.bitsize and value.address is not None and is_unset(
                        gdb, int(value.address) + field.bitpos // 8, 1):
                    continue
                inner = path if field.is_base_class or not field.name else path + (field.name,)
                try_scalars(gdb, lambda: value[field], inner, found)
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        if kind.target().strip_typedefs().name != "char":
            for i in range(min(kind.range()[1] + 1, 8)):
                try_scalars(gdb, lambda: value[i], path + (str(i),), found)
    elif not (value.is_optimized_out or "synthetic" in str(value)
              or is_unset(gdb, value.address, kind.sizeof)):
        found[".".join(path)] = scalar_in_gdb(gdb, value, kind)


def scalar_in_gdb(gdb, value, kind):
    if kind.code == gdb.TYPE_CODE_FLT:
        return float(value)
    if kind.code == gdb.TYPE_CODE_ENUM:
        return {"name": str(value), "number": int(value)}
    if kind.code == gdb.TYPE_CODE_PTR:
        is_text = kind.target().strip_typedefs().unqualified().name == "char"
        if is_text and int(value) != 0:
            return value.string()
        return {"pointer": int(value), "is_text": is_text}
    return int(value)


def try_scalars(gdb, get, path, found):
    try:
        scalars_in_gdb(gdb, get(), path, found)
    except (gdb.error, UnicodeDecodeError):
        pass


def functions_in_gdb(gdb, line):
    """The variables of each function that is open here, inlined or not, innermost first."""
    frame = gdb.newest_frame()
    functions = [{"names": [], "scalars": {}}]
    block = gdb.block_for_pc(frame.pc())
    while block is not None and not block.is_static:
        function = functions[-1]
        for symbol in block:
            is_value = symbol.is_variable or symbol.is_argument or symbol.is_constant
            if not is_value or symbol.name in function["names"]:
                continue
            function["names"].append(symbol.name)
            # What a variable holds before its declaration differs from run to run.
            if symbol.is_argument or 0 < symbol.line < line:
                try_scalars(gdb, lambda: symbol.value(frame), (symbol.name,), function["scalars"])
        if block.function is not None:
            function["line"] = block.function.line
            function["file"] = os.path.basename(block.function.symtab.filename)
            functions.append({"names": [], "scalars": {}})
        block = block.superblock
    return functions[:-1]


def watch_in_gdb(gdb, job):
    hits = {line: [] for line in job["lines"]}

    class Watch(gdb.Breakpoint):
        def __init__(self, line):
            super().__init__(f"{job['source']}:{line}")
            self.line = line

        def stop(self):
            if len(hits[self.line]) < MOST_HITS:
                hits[self.line].append(functions_in_gdb(gdb, self.line))
            return len(hits[self.line]) == MOST_HITS

    class Poisoner(gdb.Breakpoint):
        def stop(self):
            below = int(gdb.newest_frame().read_register("sp")) - 1024
            gdb.selected_inferior().write_memory(below, POISON * 1024)
            return False

    for symbol in job["symbols"]:
        Poisoner(f"*'{symbol}'", internal=True)
    watches = [Watch(line) for line in job["lines"]]
    # gdb moves on to another line if it has lost this one's rows.
    addresses = {watch.line: sorted(at.address for at in watch.locations
                                    if at.source[1] == watch.line) for watch in watches}
    gdb.execute("run")
    while gdb.selected_inferior().pid != 0:
        for watch in watches:
            if watch.enabled and len(hits[watch.line]) == MOST_HITS:
                watch.enabled = False
        gdb.execute("continue")
    with open(job["output"], "w", encoding="utf-8") as output:
        json.dump({"hits": hits, "addresses": addresses}, output)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        sys.exit(f"{command[0]} {command[1]} failed: {done.stderr}")
    return done.stdout


def value_at(fields, path):
    for step in path.split("."):
        if isinstance(fields, list):
            fields = fields[int(step)] if int(step) < len(fields) else None
        else:
            fields = fields.get(step) if isinstance(fields, dict) else None
    return fields


def agree(ours, theirs):
    if isinstance(theirs, dict) and "pointer" in theirs:
        # The stack and the heap lie elsewhere in each run.
        return isinstance(ours, str) and (ours == "0x0") == (theirs["pointer"] == 0)
    if isinstance(theirs, dict):
        names = [name.split("::")[-1] for name in theirs["name"].strip("()").split(" | ")]
        return ours in (theirs["number"], "|".join(names))
    if isinstance(theirs, float):
        return float(ours) == theirs or (math.isnan(theirs) and ours == "NaN")
    return ours == theirs if isinstance(theirs, str) else int(ours) == theirs


def compare_hit(line, fields, function, result):
    for path, theirs in function["scalars"].items():
        ours = value_at(fields, path)
        result["gdb_scalars"] += 1
        if ours is None and theirs != {"pointer": 0, "is_text": True}:
            result["lacking"].append(f"line {line}: {path}")
        elif ours is None or agree(ours, theirs):
            result["weft_scalars"] += 1
        else:
            result["wrong"].append(f"line {line}: {path} is {ours}, and {theirs} in gdb")


def compare(ours, theirs, source, lines, entries):
    result = {"lines": len(lines), "hits": 0, "gdb_scalars": 0, "weft_scalars": 0, "wrong": [],
              "lacking": [], "other_addresses": [], "other_counts": [], "not_in_gdb": []}
    for line, (function_line, addresses) in lines.items():
        hits = ours.get(line, [])[:MOST_HITS]
        stops = theirs["hits"][str(line)]
        # At a function's entry, gdb goes past the prologue and weft asks the ABI.
        is_entry = entries.keys() & addresses and line <= function_line + 1
        if not theirs["addresses"][str(line)] and not is_entry:
            result["not_in_gdb"].append(line)
            continue
        if theirs["addresses"][str(line)] != addresses and not is_entry:
            result["other_addresses"].append(line)
            continue
        if len(hits) != len(stops):
            result["other_counts"].append(f"line {line}: {len(hits)}, and {len(stops)} in gdb")
            continue
        for fields, functions in zip(hits, stops):
            result["hits"] += 1
            for function in functions:
                if (function["file"], function["line"]) == (source, function_line):
                    compare_hit(line, fields, function, result)
                    break
    return result


def main(weft, program, source, *arguments):
    source = os.path.basename(source)
    lines = {}

    def listed(subject):
        return json.loads(run(weft, "list", subject, "*", "-x", program, "--json"))["functions"]

    entries = {int(function["address"], 16): function["symbol"]
               for function in listed("functions") if function["traceable"]}
    for function in listed("lines"):
        for line in function["lines"] if os.path.basename(function["file"]) == source else []:
            if line["can_probe"]:
                known = lines.setdefault(line["line"], (function["line"], []))[1]
                known[:] = sorted({*known, *(int(at, 16) for at in line["addresses"])})
    with tempfile.TemporaryDirectory() as directory:
        probes = [f"--probe={source}:{line} $vars" for line in lines]
        run(weft, "record", "-o", f"{directory}/weft.data", *probes, "--", program, *arguments)
        ours = {}
        for text in run(weft, "script", "--json", "-i", f"{directory}/weft.data").splitlines():
            hit = json.loads(text)
            ours.setdefault(int(hit["name"].split(":")[1]), []).append(hit["fields"])
        job = {"source": source, "lines": list(lines), "symbols": list(entries.values()),
               "output": f"{directory}/gdb.json"}
        run("gdb", "-batch", "-nx", "-x", __file__, "--args", program, *arguments,
            env={**os.environ, "WEFT_ORACLE_JOB": json.dumps(job), "DEBUGINFOD_URLS": ""})
        with open(job["output"], encoding="utf-8") as output:
            print(json.dumps(compare(ours, json.load(output), source, lines, entries), indent=1))


if "WEFT_ORACLE_JOB" in os.environ:
    watch_in_gdb(__import__("gdb"), json.loads(os.environ["WEFT_ORACLE_JOB"]))
else:
    main(*sys.argv[1:])
