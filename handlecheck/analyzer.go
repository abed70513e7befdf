// Package handlecheck defines an Analyzer that finds misused handles at build
// time:
//
//   - a handle that some path neither closes nor hands on;
//   - a use after Close;
//   - a borrowed value or mapped slice that escapes its callback;
//   - a borrowed value that its callback releases.
//
// It knows only package handle. It reads a wrapper's source to learn what each
// function creates, uses, closes and lends. So hdf5x, clx and your own wrappers
// need no annotation. When it cannot be sure, it reports nothing.
//
// To misuse a handle on purpose, give the reason on the reported line, on the
// line above it, or in the function's doc comment:
//
//	//handlecheck:ignore forgotten, so that the backstop has to release it
//
// Command [github.com/safehandle/safehandle/cmd/handlecheck] runs it under go vet.
package handlecheck

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/ctrlflow"
	"golang.org/x/tools/go/analysis/passes/inspect"
	"golang.org/x/tools/go/ast/inspector"
)

// Analyzer reports leaked handles, uses after Close and escaping borrows.
var Analyzer = &analysis.Analyzer{
	Name:      "handlecheck",
	Doc:       "report unclosed handles, uses after Close, and borrowed values that escape their callbacks or are released there",
	URL:       "https://pkg.go.dev/github.com/safehandle/safehandle/handlecheck",
	Requires:  []*analysis.Analyzer{inspect.Analyzer, ctrlflow.Analyzer},
	FactTypes: []analysis.Fact{new(summary), new(seesHandles)},
	Run:       run,
}

// seesHandles marks package handle and all that import it, however indirectly.
// No other package is checked.
type seesHandles struct{}

func (*seesHandles) AFact() {}

// A checker analyzes one package.
type checker struct {
	pass *analysis.Pass
	info *types.Info
	root inspector.Cursor

	decls     map[*types.Func]*ast.FuncDecl
	summaries map[*types.Func]*summary // nil: nothing is known
	literals  map[*ast.FuncLit]bool    // whether the first result is fresh
	releases  map[*types.Func]bool
	wrappers  map[types.Type]bool
	ignored   []span
	reported  map[token.Pos]bool
}

func run(pass *analysis.Pass) (any, error) {
	c := &checker{
		pass:      pass,
		info:      pass.TypesInfo,
		root:      pass.ResultOf[inspect.Analyzer].(*inspector.Inspector).Root(),
		decls:     map[*types.Func]*ast.FuncDecl{},
		summaries: map[*types.Func]*summary{},
		literals:  map[*ast.FuncLit]bool{},
		releases:  map[*types.Func]bool{},
		wrappers:  map[types.Type]bool{},
		reported:  map[token.Pos]bool{},
	}
	sees := c.seesHandles(pass.Pkg)
	if !sees && !mayBeRawLayer(pass) {
		return nil, nil
	}

	for cur := range c.root.Preorder((*ast.FuncDecl)(nil)) {
		if decl := cur.Node().(*ast.FuncDecl); decl.Body != nil {
			c.decls[c.info.Defs[decl.Name].(*types.Func)] = decl
		}
	}
	if !sees {
		c.exportSummaries(func(s *summary) bool {
			return slices.ContainsFunc(s.Results, func(r result) bool { return r.Native })
		})
		return nil, nil
	}
	pass.ExportPackageFact(new(seesHandles))
	c.exportSummaries(func(*summary) bool { return true })
	c.readDirectives()
	c.findReleases()

	graphs := pass.ResultOf[ctrlflow.Analyzer].(*ctrlflow.CFGs)
	for cur := range c.root.Preorder((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil), (*ast.CallExpr)(nil)) {
		switch n := cur.Node().(type) {
		case *ast.FuncDecl:
			if n.Body != nil {
				c.checkLifetimes(cur, n.Type, graphs.FuncDecl(n))
			}
		case *ast.FuncLit:
			c.checkLifetimes(cur, n.Type, graphs.FuncLit(n))
		case *ast.CallExpr:
			c.checkLoans(n)
		}
	}
	return nil, nil
}

func (c *checker) seesHandles(pkg *types.Package) bool {
	if pkg == c.pass.Pkg {
		return pkg.Path() == handlePath || slices.ContainsFunc(pkg.Imports(), c.seesHandles)
	}
	return pkg != nil && c.pass.ImportPackageFact(pkg, new(seesHandles))
}

// mayBeRawLayer reports whether a package may make the slices of native memory
// that a wrapper lends.
func mayBeRawLayer(pass *analysis.Pass) bool {
	standard := pass.Module == nil || pass.Module.Path == "" || pass.Module.Path == "std"
	return !standard && slices.ContainsFunc(pass.Pkg.Imports(), func(p *types.Package) bool { return p.Path() == "unsafe" })
}

// report gives one finding for a place, however many paths lead to it.
func (c *checker) report(at ast.Node, format string, args ...any) {
	if c.reported[at.Pos()] || slices.ContainsFunc(c.ignored, func(s span) bool { return s.contains(at.Pos()) }) {
		return
	}
	c.reported[at.Pos()] = true
	c.pass.Report(analysis.Diagnostic{Pos: at.Pos(), End: at.End(), Message: fmt.Sprintf(format, args...)})
}

func (c *checker) line(pos token.Pos) int { return c.pass.Fset.Position(pos).Line }

func (c *checker) inTest(n ast.Node) bool {
	return strings.HasSuffix(c.pass.Fset.Position(n.Pos()).Filename, "_test.go")
}
