#!/usr/bin/env bash
# Runs the quick tests on Windows Python under Wine, and then turns a spreadsheet into a report
# with a funding list. Arguments go to pytest. First set up .venv, as the README says, and install
# Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32.
set -euo pipefail
cd "$(dirname "$0")/.."
here="$PWD/.venv/windows"
export WINEPREFIX="$here/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
export WINEPATH="Z:$here/python;Z:$here/python/Library/bin" LANG=C.UTF-8
packages="$here/python/Lib/site-packages"
unset BAYESIRR_CACHE CMDSTAN

if [ ! -e "$here/ready" ]; then
    # Python 3.12 crashes in Wine 8.
    .venv/bin/python .ci/python.py 3.11 "$here/python" win-64
    .venv/bin/pip install -q --no-compile --target "$packages" --only-binary=:all: \
        --platform win_amd64 --python-version 3.11 \
        ".[formats]" colorama tzdata hypothesis nbclient playwright polars pytest pytest-xdist
    rm -r "$packages/bayesirr"
    echo "Z:$PWD" > "$packages/clone.pth"
    wineboot --init
    # Rust extensions ask Windows for random bytes through a library that Wine 8 lacks.
    x86_64-w64-mingw32-gcc-win32 -shared -x c - -ladvapi32 \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" <<'C'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T n) { return RtlGenRandom(bytes, n); }
C
    touch "$here/ready"
fi

# Under Wine, Python cannot start with its output sent straight to a file.
python() { : | wine "$here/python/python.exe" "$@" 2>&1 | cat; }

python -m pytest -m "not stan and not slow" "$@"

cd "$here"
python -c "import bayesirr as bi
round = bi.simulate_panel(n_panels=1, n_items=30, n_raters=10, seed=1)
round.ratings.pre_scores().table.to_excel('simulated scores.xlsx', index=False)"
python -m bayesirr report "simulated scores.xlsx" --rater rater --best low --scale 1:9 \
    --n-awards 5 --seed 1 --output report.html --tables report.xlsx
grep -q "5 awards" report.html
echo "The report is $here/report.html"
