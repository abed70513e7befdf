package hdf5x

import (
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/clone"
)

// Copy copies src, with its attributes and all below it, to a new path. src may be
// in any file. The copy appears only once it is whole.
//
// If path is "/", the attributes and links of the group src go into the root, so
// Copy(file, "/") copies a whole file. If the destination is a new file that has
// not been changed yet, it also gets src's user block, and tracks creation order
// if src does.
//
// A copy keeps types, named types, hard links, creation order, comments, fill
// values and layouts. Soft and external links are copied as they are. References
// and virtual datasets that lead into the copied tree lead into the copy. One that
// leads elsewhere in src's file is an error, unless the copy is in that file too.
// In that case a copied dataset is attached to the dimension scales of its original.
//
// [Chunks], [MaxShape] and the filters apply to every dataset that can take them.
// Any filter replaces all the old ones.
func (c *container) Copy(src Object, path string, opts ...DatasetOption) error {
	var o datasetOptions
	for _, opt := range opts {
		opt(&o)
	}
	return c.use("copy to", path, func(dst *backend.Object) error {
		return baseOf(src).h.Use(func(b *backend.Object) error {
			return clone.Copy(dst.Node, path, b.Node, &o, tools, scalesAnnouncer(dst.File))
		})
	})
}

// Progress makes Copy call report as it goes, with the number of bytes copied so far.
// Each element counts as its [Type.Size]. Virtual and external datasets count as
// nothing. The calls come one at a time, from any goroutine, and must not close
// either file.
func Progress(report func(bytes int64)) DatasetOption {
	return func(o *datasetOptions) { o.Progress = report }
}
