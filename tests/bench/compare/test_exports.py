import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pytest

from tests.bench.compare import samples
from tests.bench.compare.samples import store, variant
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.compare.tool import compare_results

NAMES = ["=1+1", "<script>document.title='ran'</script><img src=x>", "http://example.invalid/", "größe"]


@pytest.fixture
def files(tmp_path):
    on_cpu = store(*(variant(name, 1.0, device="a CPU") for name in NAMES))
    on_gpu = store(*(variant(name, 0.1, device="a GPU", device_kind="gpu") for name in NAMES))
    result = compare_results(on_cpu, on_gpu, export=["json", "csv", "xlsx", "html"], output_dir=str(tmp_path), limit=1)
    return {Path(file).suffix: Path(file) for file in result.files}


def test_names_stay_text_in_every_table(files):
    assert [row["name"] for row in json.loads(files[".json"].read_text())["rows"]] == NAMES
    rows = list(csv.DictReader(files[".csv"].read_text("utf-8-sig").splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", *NAMES[1:]]
    _, *cells = openpyxl.load_workbook(files[".xlsx"])["Rows"].rows
    assert [(row[0].value, row[0].data_type, row[0].hyperlink) for row in cells] == [
        (name, "s", None) for name in NAMES
    ]
    assert cells[0][1].value == pytest.approx(10, rel=0.01)


def test_the_page_in_a_browser(files, tmp_path, optional):
    browser = shutil.which("chromium")
    optional(browser, "chromium")
    quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
    command = [
        browser,
        *quiet.split(),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        files[".html"].as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>Benchmark comparison</title>" in dom and "CPU against GPU" in dom and dom.count("<svg") == 2
    assert not re.search("<script|<img|<link", dom)
    assert set(NAMES) <= set(map(html.unescape, re.findall(r"<td>([^<]*)</td>", dom)))


def test_llama_bench_layers_give_cpu_against_gpu(tmp_path):
    table = samples.llama_table(samples.llama_records(0.1, n_gpu_layers=0) + samples.llama_records())
    page = Path(samples.compare(tmp_path, table, export=["html"]).files[0]).read_text()
    assert "tg128 on CPU" in page and "10x, 150.25 tokens/s" in page


def test_an_export_never_replaces_an_input(tmp_path):
    source = tmp_path / "comparison.json"
    source.write_text(samples.google_json([1]))
    with pytest.raises(WavesmithError, match="replace an input"):
        compare_results(str(source), export=["json"], output_dir=str(tmp_path))
