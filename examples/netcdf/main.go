// Netcdf writes a small netCDF-4 file, or lists the variables of any such file
// with their dimensions and coordinates.
//
// Usage:
//
//	netcdf write file.nc
//	netcdf read file.nc
//
// A netCDF-4 file is an HDF5 file whose dimensions are dimension scales.
package main

import (
	"fmt"
	"os"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "write":
		err = write(args[1])
	case len(args) == 2 && args[0] == "read":
		err = read(os.Stdout, args[1])
	default:
		fmt.Fprintln(os.Stderr, "usage: netcdf write|read file.nc")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "netcdf:", err)
		os.Exit(1)
	}
}
