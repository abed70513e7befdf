//go:build cgo

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safehandle/safehandle/hdf5x"
)

// largeFile has 32 MiB of numbers that do not compress well, each of which is value(i).
func largeFile(t *testing.T) []byte {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	values := make([]uint32, 4096*2048)
	for i := range values {
		values[i] = value(i)
	}
	if err := hdf5x.WriteDataset(f, "fields/E", values, hdf5x.Shape(4096, 2048), hdf5x.Checksum()); err != nil {
		t.Fatal(err)
	}
	image, err := f.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func value(i int) uint32 { return uint32(i) * 2654435761 }

func TestRangeRequests(t *testing.T) {
	image := largeFile(t)
	var requests, sent atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version := requests.Add(1)
		switch r.URL.Path {
		case "/steady":
			version = 0
		case "/whole":
			version = 0
			r.Header.Del("Range")
		}
		var first, last int64
		if n, _ := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); n == 2 {
			sent.Add(last - first + 1)
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(image))
	}))
	defer server.Close()

	var out strings.Builder
	if err := run(t.Context(), &out, []string{server.URL + "/steady", "fields/E", "3000", "7"}); err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintln(value(3000*2048 + 7)); out.String() != want {
		t.Errorf("printed %q, want %q", &out, want)
	}
	if requests.Load() > 8 || sent.Load() > 1<<20 {
		t.Errorf("one value took %d requests for %d bytes", requests.Load(), sent.Load())
	}
	t.Logf("%d requests for %d of %d bytes", requests.Load(), sent.Load(), len(image))

	for path, want := range map[string]string{"/changing": "412 Precondition Failed", "/whole": "not 206"} {
		if err := run(t.Context(), io.Discard, []string{server.URL + path, "fields/E", "0", "0"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q", path, err, want)
		}
	}
}
