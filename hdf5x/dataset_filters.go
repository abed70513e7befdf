package hdf5x

import (
	"errors"
	"fmt"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// checkFilters names the first filter that libhdf5 lacks.
func (st *storage) checkFilters(l h5.Lib) error {
	if st.Filters.CanDecode() {
		return nil
	}
	for i, f := range st.Filters {
		if ok, err := l.ZfilterAvail(f.ID); err != nil {
			return err
		} else if !ok {
			text := fmt.Sprintf("filter %d (%s) is missing: install its plugin, or set HDF5_PLUGIN_PATH", f.ID, st.filterName(i))
			return &kindError{text, errors.ErrUnsupported}
		}
	}
	return nil
}

// registeredFilters names the common filters, which a file need not do.
var registeredFilters = map[int]string{
	1: "deflate", 2: "shuffle", 3: "fletcher32", 4: "szip", 5: "nbit", 6: "scaleoffset",
	305: "lzo", 307: "bzip2", 32000: "lzf", 32001: "blosc", 32004: "lz4", 32008: "bitshuffle",
	32013: "zfp", 32015: "zstd", 32026: "blosc2",
}

func (st *storage) filterName(i int) string {
	if name, ok := registeredFilters[st.Filters[i].ID]; ok {
		return name
	}
	if name, _, _ := strings.Cut(st.FilterNames[i], ";"); name != "" {
		return name
	}
	return "unnamed"
}
