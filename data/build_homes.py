"""Rebuild ``homes.parquet`` from the wheel of CityLearn 2.1.2.

pip download --no-deps citylearn==2.1.2
python data/build_homes.py CityLearn-2.1.2-py3-none-any.whl
"""

import hashlib
import json
import sys
import zipfile
from pathlib import Path

import pandas as pd

SHA256 = "95730b1deed73b1f5a4d17eb8334be3c99efa4aef8677822378d62d8359511dd"
FOLDER = "citylearn/data/citylearn_challenge_2022_phase_all"

# The original starts with the last hour of 31 July, and ends an hour short of a whole day.
HOURS = slice(1, 1 + 364 * 24)
WEATHER = {
    "temperature": "Outdoor Drybulb Temperature [C]",
    "humidity": "Relative Humidity [%]",
    "sunshine": "Diffuse Solar Radiation [W/m2]",
}


def read_original(wheel: Path) -> pd.DataFrame:
    """One row an hour: the weather, the price, and each home's load and solar power in Wh."""
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != SHA256:
        sys.exit(f"{wheel} is not the wheel of CityLearn 2.1.2.")
    with zipfile.ZipFile(wheel) as archive:

        def read(name: str) -> pd.DataFrame:
            return pd.read_csv(archive.open(f"{FOLDER}/{name}.csv")).iloc[HOURS]

        weather = read("weather")
        columns = {name: weather[original] for name, original in WEATHER.items()}
        columns["price"] = read("pricing")["Electricity Pricing [$/kWh]"]
        for name, building in json.load(archive.open(f"{FOLDER}/schema.json"))["buildings"].items():
            hours, home = read(name), name.removeprefix("Building_")
            panels = building["pv"]["attributes"]["nominal_power"]
            load, solar = hours["Equipment Electric Power [kWh]"], hours["Solar Generation [W/kW]"]
            columns[f"load_{home}"] = (1000 * load).round().astype("int16")
            columns[f"solar_{home}"] = (panels * solar).round().astype("int16")
    return pd.DataFrame(columns)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    table = read_original(Path(sys.argv[1]))
    table.to_parquet(
        Path(__file__).with_name("homes.parquet"),
        index=False,
        compression="zstd",
        compression_level=19,
        use_dictionary=[*WEATHER, "price"],
        column_encoding=dict.fromkeys(table.select_dtypes("int16"), "BYTE_STREAM_SPLIT"),
    )
