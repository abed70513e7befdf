package disk

import "github.com/safehandle/safehandle/handle/fault"

const memoryPage = 16 << 10

// memory is a medium that grows without copying, and has holes as a file does.
type memory map[int64]*[memoryPage]byte

// Memory returns a writable file that is never on disk, and starts as a copy of contents.
func Memory(contents []byte) *File {
	f := newFile(memory{}, 0)
	f.writable, f.inPlace = true, true
	f.Write(contents, 0)
	return f
}

func (m memory) ReadAt(p []byte, off int64) (int, error) {
	for at, part := range split(p, off, memoryPage) {
		if page := m[at/memoryPage]; page != nil {
			copy(part, page[at%memoryPage:])
		} else {
			clear(part)
		}
	}
	return len(p), nil
}

func (m memory) write(_ fault.Site, p []byte, off int64) error {
	for at, part := range split(p, off, memoryPage) {
		page := m[at/memoryPage]
		if page == nil {
			page = new([memoryPage]byte)
			m[at/memoryPage] = page
		}
		copy(page[at%memoryPage:], part)
	}
	return nil
}

func (m memory) truncate(size int64) error {
	for n, page := range m {
		if kept := size - n*memoryPage; kept <= 0 {
			delete(m, n)
		} else if kept < memoryPage {
			clear(page[kept:])
		}
	}
	return nil
}

func (memory) sync() error { return nil }
