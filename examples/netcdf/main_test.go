package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func run(t *testing.T, command ...string) string {
	t.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command[0], err, out)
	}
	return string(out)
}

func python(t *testing.T, script, path string) {
	t.Helper()
	run(t, cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), "-c", "import sys, netCDF4, xarray\n"+script, path)
}

func TestOtherProgramsSeeNamedDimensions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "air.nc")
	if err := write(path); err != nil {
		t.Fatal(err)
	}
	dump := run(t, "ncdump", path)
	for _, want := range []string{
		"time = UNLIMITED ; // (2 currently)\n\tlat = 3 ;\n\tlon = 4 ;\n\tends = 2 ;",
		"float air(time, lat, lon) ;\n\t\tair:units = \"K\" ;",
		"int day_bounds(time, ends) ;",
		"lat = -30, 0, 30 ;",
	} {
		if !strings.Contains(dump, want) {
			t.Errorf("ncdump does not print %q:\n%s", want, dump)
		}
	}
	python(t, `
with xarray.open_dataset(sys.argv[1]) as d:
    assert d.air.dims == ("time", "lat", "lon") and set(d.coords) == {"time", "lat", "lon"}, d
    assert set(d.data_vars) == {"air", "day_bounds"}, d
    assert d.air.sel(time="2026-01-02", lat=30, lon=180) == 287.5
with netCDF4.Dataset(sys.argv[1], "a") as d:
    d["time"][2] = 2
    d.createVariable("rain", "i2", ("time", "lon"))[:] = 7
with xarray.open_dataset(sys.argv[1]) as d:
    assert d.rain.shape == (3, 4) and d.air.shape == (3, 3, 4), d`, path)
}

func TestReadFindsTheCoordinatesThatNetCDFWrote(t *testing.T) {
	path := filepath.Join(t.TempDir(), "theirs.nc")
	python(t, `
xarray.Dataset(
    {"depth": (("station", "x", "try"), [[[1.5]] * 8] * 2)},
    {"station": ["north", "south"], "x": range(10, 18)},
).to_netcdf(sys.argv[1], engine="netcdf4")`, path)
	var got strings.Builder
	const want = "/depth float64\n  station = 2: [north south]\n  x = 8: [10 11 12 13 14 15] ...\n  try = 1\n"
	if err := read(&got, path); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, &got)
	}
}
