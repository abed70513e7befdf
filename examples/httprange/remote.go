package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A remote is a file behind a URL, as an io.ReaderAt.
type remote struct {
	ctx  context.Context
	url  string
	size int64
	etag string // keeps all reads to one version of the file
}

func openRemote(ctx context.Context, url string) (*remote, error) {
	r := &remote{ctx: ctx, url: url}
	response, err := r.request(http.MethodHead, http.Header{}, http.StatusOK)
	if err != nil {
		return nil, err
	}
	r.size, r.etag = response.ContentLength, response.Header.Get("ETag")
	return r, response.Body.Close()
}

// ReadAt makes one range request. hdf5x never reads past the size that it was given.
func (r *remote) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)}}
	if strings.HasPrefix(r.etag, `"`) { // a weak tag never matches
		header.Set("If-Match", r.etag)
	}
	response, err := r.request(http.MethodGet, header, http.StatusPartialContent)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return io.ReadFull(response.Body, p)
}

func (r *remote) request(method string, header http.Header, want int) (*http.Response, error) {
	request, err := http.NewRequestWithContext(r.ctx, method, r.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != want {
		err := fmt.Errorf("%s %s: got %s, not %d %s", method, r.url, response.Status, want, http.StatusText(want))
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, nil
}
