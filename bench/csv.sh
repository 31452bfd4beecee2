#!/usr/bin/env bash
# usage: csv.sh CLRUN PYTHON
# Loads tables of 100 MB, and of a tenth of their rows, with clrun and with pandas in turn. clrun's time is its whole
# process; pandas' is the call of read_csv alone. Prints medians of 5, in seconds.
set -euo pipefail
clrun=$(realpath "$1") python=$2
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

"$python" - <<'END'
import numpy as np, pandas as pd
random = np.random.default_rng(0)
for name, values in {
    "floats": random.normal(size=(51000, 100)),
    "pixels": random.integers(0, 256, (35700, 784)),
    "narrow": random.normal(size=(3200000, 4)).round(3),
}.items():
    table = pd.DataFrame(values).add_prefix("x").assign(label=random.choice(["idle", "walk", "run"], len(values)))
    table.to_csv(f"{name}.csv", index=False)
    table[: len(table) // 10].to_csv(f"{name}-tenth.csv", index=False)
END

TIMEFORMAT=%R
median() { sort -n "$1" | sed -n 3p; }
echo "file MB clrun pandas"
for file in *.csv; do
    echo "dataset: {name: csv, path: $file}" >e.yaml
    rm -f ours theirs
    for _ in 1 2 3 4 5; do
        { time "$clrun" e.yaml --dry-run --quiet >/dev/null; } 2>>ours
        "$python" -c "import pandas, timeit; print(f'{timeit.timeit(lambda: pandas.read_csv(\"$file\"), number=1):.3f}')" >>theirs
    done
    echo "$file $(($(stat -c %s "$file") / 1000000)) $(median ours) $(median theirs)"
done
