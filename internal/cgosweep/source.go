//go:build linux && cgo

package cgosweep

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"
	"sync"

	"github.com/safehandle/safehandle/internal/heap"
)

// sources answers questions about the Go code at a frame. If it cannot read the
// file, as may happen after a line directive, the answer is no.
type sources struct{ files sync.Map }

type source struct {
	lines     []string
	positions *token.FileSet
	tree      *ast.File
}

func (s *sources) load(path string) *source {
	if known, ok := s.files.Load(path); ok {
		return known.(*source)
	}
	text, _ := os.ReadFile(path)
	file := &source{lines: strings.Split(string(text), "\n"), positions: token.NewFileSet()}
	file.tree, _ = parser.ParseFile(file.positions, path, string(text), parser.SkipObjectResolution) // never nil for a string
	s.files.Store(path, file)
	return file
}

// text returns the frame's line, with its spaces evened out.
func (s *sources) text(f heap.Frame) string {
	if lines := s.load(f.File).lines; 0 < f.Line && f.Line <= len(lines) {
		return strings.Join(strings.Fields(lines[f.Line-1]), " ")
	}
	return ""
}

// around returns the nodes that span the frame's line, within its function.
func (s *sources) around(f heap.Frame) (nodes []ast.Node) {
	file := s.load(f.File)
	ast.Inspect(file.tree, func(n ast.Node) bool {
		if n == nil || f.Line < file.positions.Position(n.Pos()).Line || f.Line > file.positions.Position(n.End()).Line {
			return false
		}
		if _, isFunction := n.(*ast.FuncLit); isFunction && f.Line > file.positions.Position(n.Pos()).Line {
			nodes = nil
		}
		nodes = append(nodes, n)
		return true
	})
	return nodes
}

func (s *sources) inLoop(f heap.Frame) bool {
	for _, n := range s.around(f) {
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			return true
		}
	}
	return false
}

// discardsError reports whether the line is like "v, _ := f()".
func (s *sources) discardsError(f heap.Frame) bool {
	for _, n := range s.around(f) {
		if assign, ok := n.(*ast.AssignStmt); ok && len(assign.Lhs) > 1 {
			last, ok := assign.Lhs[len(assign.Lhs)-1].(*ast.Ident)
			return ok && last.Name == "_"
		}
	}
	return false
}

// failsWithNil reports whether the line is in a function that has one result, which may be nil.
func (s *sources) failsWithNil(f heap.Frame) (may bool) {
	for _, n := range s.around(f) {
		if function, ok := n.(*ast.FuncDecl); ok {
			ast.Inspect(function, func(n ast.Node) bool {
				if ret, ok := n.(*ast.ReturnStmt); ok && len(ret.Results) == 1 {
					_, isCall := ret.Results[0].(*ast.CallExpr)
					may = may || isCall || types.ExprString(ret.Results[0]) == "nil"
				}
				return true
			})
			results := function.Type.Results
			return may && results.NumFields() == 1 && types.ExprString(results.List[0].Type) != "error"
		}
	}
	return false
}
