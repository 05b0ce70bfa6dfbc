"""A model needs none of the code that opens tables."""

import subprocess
import sys

import pandas as pd

from boostlib.datasets import load_dataset

SCRIPT = """
import sys
import pandas as pd
import boostlib

model = boostlib.DecisionTreeRegressor().fit(pd.DataFrame({{"rent": [5, 1200]}}), [1.0, 2.0])
model.reading_ = {reading!r}
model.save_model("model.json")
print(*boostlib.load_model("model.json").predict(pd.DataFrame({{"Rent": ["$1,200", "$5"]}})))
print(*sys.modules)
"""


def test_fitting_loading_and_predicting_from_text_import_no_file_reader(tmp_path):
    pd.DataFrame({"rent": ["$5", "$1,200"] * 10, "y": range(20)}).to_csv(tmp_path / "t.csv", index=False)
    script = SCRIPT.format(reading=load_dataset(tmp_path / "t.csv", "y").reading)
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    predictions, modules = (line.split() for line in output.splitlines())
    assert predictions == ["2.0", "1.0"]
    readers = {
        "boostlib.io",
        "boostlib.datasets",
        "python_calamine",
        "openpyxl",
        "pyarrow.csv",
        "pyarrow.parquet",
    }
    assert not readers & set(modules)
