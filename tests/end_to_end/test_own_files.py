"""From a user's own file to answers, through the two commands."""

import csv
import io
import json

import pytest

from conftest import GEOGRAPHY, run, run_json

FACTS = [line.split("\t") for line in GEOGRAPHY.read_text().splitlines()]
TYPES = {"city_in": ("city", "country"), "capital": ("country", "city")}
FORMULA = '=HYPERLINK("x"), \x1b[2J'
COLUMNS = "--columns", "x_id,verb,y_id", "--name-columns", "x,y", "--type-columns", "x_is,y_is"


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """The example graph as a spreadsheet would export it, with ids, names and types."""
    path = tmp_path_factory.mktemp("wide") / "export.csv"
    ids = {}
    with path.open("w", encoding="utf-16", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Places"], [], ["verb", "x_id", "x", "x_is", "y_id", "y", "y_is"]])
        for head, relation, tail in FACTS:
            row = [relation]
            for name, kind in zip((head, tail), TYPES.get(relation, ("", "")), strict=True):
                row += [
                    f"{ids.setdefault(name, len(ids)):03}",
                    FORMULA if name == "Lima" else name,
                    kind,
                ]
            writer.writerow(row)
    run("kgtrain", "fit", path, *COLUMNS, "--out", path.with_suffix(".kge"))
    return path


def kgctl(wide, *args, **options):
    return run("kgctl", *args, "--local", wide.with_suffix(".kge"), **options).stdout


def label_of(wide, name):
    return rows(kgctl(wide, "lookup", name, "--csv"))[0]["label"]


def test_names_and_types_travel_with_the_model(wide):
    assert rows(kgctl(wide, "lookup", "aarh", "--csv")) == [
        {"prefix": "aarh", "label": "000", "name": "Aarhus", "size": "2", "types": "city"}
    ]
    peru = label_of(wide, "Peru")
    answers = rows(
        kgctl(wide, "predict", peru, "borders", "?", "--type", "city", "-k", 999, "--csv")
    )
    assert {answer["name"] for answer in answers} >= {"Aarhus", "Zürich"}
    assert "Chile" not in {answer["name"] for answer in answers}
    (lima,) = (answer for answer in answers if "HYPERLINK" in answer["name"])
    assert lima["name"] == '\'=HYPERLINK("x"), \\x1b[2J'
    assert lima["links"] == "capital"
    assert "\x1b" not in kgctl(wide, "predict", peru, "capital", "?", "--include-known")
    error = run("kgctl", "similar", "Peru", "--local", wide.with_suffix(".kge"), fails=True).stderr
    assert f"did you mean '{peru}' ('Peru')?" in error


def test_split_keeps_every_entity_in_training_and_repeats_itself(wide, tmp_path):
    def split(folder, seed):
        run(
            "kgtrain",
            "split",
            wide,
            *COLUMNS,
            "--out",
            tmp_path / folder,
            "--seed",
            seed,
            "--test",
            0.2,
        )
        return [
            (tmp_path / folder / f"{part}.tsv").read_text().splitlines()[1:]
            for part in ("train", "valid", "test")
        ]

    train, valid, test = split("a", 1)
    assert [train, valid, test] == split("b", 1) != split("c", 2)
    assert len({*train, *valid, *test}) == len(train + valid + test) == len(FACTS)
    assert len(test) == pytest.approx(len(FACTS) / 5, abs=2)
    assert set("\t".join(valid + test).split("\t")) <= set("\t".join(train).split("\t"))

    a, out = tmp_path / "a", tmp_path / "m.kge"
    names = "--entity-names", a / "entity_names.tsv", "--entity-types", a / "entity_types.tsv"
    run(
        "kgtrain",
        "fit",
        "-",
        a / "valid.tsv",
        *names,
        "--out",
        out,
        "--epochs",
        1,
        stdin="\n".join(train),
    )
    summary = run_json("kgtrain", "inspect", out)
    assert (summary["triples"], summary["named"], summary["types"]) == (len(train + valid), True, 2)


def test_a_file_of_queries_has_one_output_for_each_in_order(address):
    queries = [
        [head, relation, "?"] if i % 2 else ["", relation, tail]
        for i, (head, relation, tail) in enumerate(FACTS * 4)
    ]
    queries[1000][1] = "no such"
    text = "".join("\t".join(query) + "\n" for query in queries)
    command = "kgctl", "predict", "--file", "-", "-k", 1, "--server", address
    result = run(*command, "--csv", stdin=text, fails=True)
    assert "1 of the inputs failed" in result.stderr
    table = rows(result.stdout)
    assert [(row["query"], row["relation"]) for row in table] == [
        (str(i), query[1]) for i, query in enumerate(queries, 1)
    ]
    lines = [
        json.loads(line)
        for line in run(*command, "--json", stdin=text, fails=True).stdout.splitlines()
    ]
    assert lines[1000]["error"]["message"] == table[1000]["error"] == "unknown relation 'no such'"
    assert (
        lines[-1]["predictions"][0]["label"] == table[-1]["tail" if len(table) % 2 == 0 else "head"]
    )
    assert len(lines) == len(queries)

    scored = rows(run("kgctl", "score", "--file", GEOGRAPHY, "--csv", "--server", address).stdout)
    assert [[row["head"], row["relation"], row["tail"]] for row in scored] == FACTS


def test_discover_finds_what_the_example_leaves_out(address):
    found = rows(run("kgctl", "discover", "-k", 60, "--csv", "--server", address).stdout)
    assert ("Kenya", "continent", "Africa") in [
        (r["head"], r["relation"], r["tail"]) for r in found
    ]
    unlinked = run("kgctl", "discover", "--exclude-linked", "--csv", "--server", address).stdout
    assert not any(row["links"] for row in rows(unlinked))


def test_bench_needs_no_file(address):
    report = run_json(
        "kgctl", "bench", "--seconds", 0.2, "--rate", 100, "--in-flight", 20, "--server", address
    )
    assert (report["answered"], report["failed"]) == (20, 0)
    assert 0 < report["p50_ms"] <= report["p99_ms"]
